# A network from tofu, a CloudNativePG cluster on it, and a Temporal worker that uses the cluster.
#
# It deploys only to a kubeconfig context called infrastate-example, in that context's namespace.
project: orders

types:
  network: object({cidr = string, storage_class = string})
  postgres: object({host = string, secret = string})

units:
  network:
    tofu: ./network
    args: {cidr: 10.0.0.0/16}
    outputs: {net: network}

  db:
    inputs: {net: network.net}
    kubernetes: {context: infrastate-example}
    manifests:
      cluster:
        apiVersion: postgresql.cnpg.io/v1
        kind: Cluster
        metadata: {name: db}
        spec:
          instances: 3
          storage: {size: 20Gi, storageClass: "${{ net.storage_class }}"}
          postgresql:
            pg_hba: ["hostssl app app ${{ net.cidr }} scram-sha-256"]
    outputs:
      pg:
        type: postgres
        value:
          host: ${{ self.cluster.status.writeService }}
          secret: ${{ self.cluster.metadata.name }}-app

  worker:
    inputs: {pg: db.pg}
    kubernetes: {context: infrastate-example}
    manifests:
      connection: ./temporal-connection.yaml
      worker:
        apiVersion: temporal.io/v1alpha1
        kind: WorkerDeployment
        metadata: {name: orders}
        spec:
          workerOptions: {connectionRef: {name: main}, temporalNamespace: shop}
          rollout: {strategy: AllAtOnce}
          sunset: {}
          template:
            spec:
              containers:
                - name: worker
                  image: registry.example/orders:v2
                  env:
                    - {name: PGHOST, value: "${{ pg.host }}"}
                    - name: PGPASSWORD
                      valueFrom: {secretKeyRef: {name: "${{ pg.secret }}", key: password}}
