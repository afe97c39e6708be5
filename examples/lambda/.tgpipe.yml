# A role and a Lambda function on AWS. Set STATE_BUCKET, AWS_REGION and credentials as CI/CD variables.
review: {}
