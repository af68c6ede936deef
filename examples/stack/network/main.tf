# Stands in for a real network, so that the example needs no provider and no cloud account.

variable "cidr" {
  type = string
}

resource "terraform_data" "network" {
  input = var.cidr
}

output "net" {
  value = {
    cidr          = terraform_data.network.input
    storage_class = "standard"
  }
}
