project: shop
units:
  network:
    tofu: ./network
    args: {cidr: 10.0.0.0/16, token: {secret: {env: NET_TOKEN}}}
    outputs: {cidr: string}
  remote: {tofu: ./remote, inputs: {cidr: network.cidr}}
  adopted: {tofu: ./adopted, args: {size: 2}}
