apiVersion: temporal.io/v1alpha1
kind: Connection
metadata:
  name: main
spec:
  hostPort: temporal-frontend.temporal:7233
