variable "cidr" { type = string }
variable "token" { sensitive = true }

resource "terraform_data" "network" {
  input            = var.cidr
  triggers_replace = [terraform.workspace, sha256(var.token)]
}

output "cidr" { value = terraform_data.network.output }
