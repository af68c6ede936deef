# A tofu module feeds a Pulumi program, which feeds another tofu module. Nothing here needs a cloud.
#
#   pip install pulumi
#   export PULUMI_CONFIG_PASSPHRASE=choose-one
#   infrastate preview project.yaml
#   infrastate up project.yaml
#   infrastate destroy project.yaml
project: orders
units:
  network:
    tofu: ./network
    args: {cidr: 10.0.0.0/16}
    outputs: {net: "object({id=string, cidr=string})"}
  app:
    # Pulumi keeps this stack in `.pulumi`, beside this file.
    pulumi: {directory: ./app, stack: dev, backend: file://.}
    args: {replicas: 3}
    inputs: {net: network.net}
    outputs: {db: "object({host=string, password=string})"}
  dns:
    tofu: ./dns
    # The program marks only `password` as a secret, so `host` can be shown.
    inputs: {host: app.db.host, password: app.db.password}
    outputs: {record: string}
