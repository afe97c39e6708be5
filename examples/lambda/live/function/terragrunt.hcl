include "root" {
  path = find_in_parent_folders("root.hcl")
}

dependency "role" {
  config_path                             = "../role"
  mock_outputs                            = { arn = "arn:aws:iam::000000000000:role/mock" }
  mock_outputs_allowed_terraform_commands = ["validate", "plan"]
}

inputs = {
  role_arn = dependency.role.outputs.arn
}
