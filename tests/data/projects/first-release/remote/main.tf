# Nothing listens here. The first release kept this state in the store.
terraform {
  backend "http" { address = "http://127.0.0.1:9/state" }
}

variable "cidr" { type = string }

resource "terraform_data" "firewall" { triggers_replace = var.cidr }

output "cidr" { value = var.cidr }
