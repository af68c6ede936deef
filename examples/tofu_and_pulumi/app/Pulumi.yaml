name: orders-app
runtime: python
description: A stand-in for a database in the network that tofu has made.
