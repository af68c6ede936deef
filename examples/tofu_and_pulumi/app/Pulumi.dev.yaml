config:
  orders-app:domain: internal.example
