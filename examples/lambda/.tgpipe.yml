# A role and a Lambda function on AWS. Set STATE_BUCKET, AWS_REGION and credentials as CI/CD variables.
pipeline:
  runner: tgpipe
  approval: changes
  environments: true
review: {}
