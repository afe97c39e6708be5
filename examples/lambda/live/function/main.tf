variable "role_arn" {
  type = string
}

# The plan builds this file, and the runner carries it to the job that applies.
data "archive_file" "code" {
  type        = "zip"
  source_file = "${path.module}/src/greeter.py"
  output_path = "${path.module}/greeter.zip"
}

resource "aws_lambda_function" "greeter" {
  function_name    = "greeter"
  role             = var.role_arn
  runtime          = "python3.12"
  handler          = "greeter.handle"
  filename         = data.archive_file.code.output_path
  source_code_hash = data.archive_file.code.output_base64sha256
}
