workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_TAG

stages: [test, example, release]

test:
  stage: test
  image: condaforge/miniforge3:25.3.1-0
  variables:
    CARGO_HOME: $CI_PROJECT_DIR/.cache/cargo
    CARGO_INCREMENTAL: "0"
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  cache:
    - key: {prefix: tools, files: [.ci/run]}
      paths: [.cache/tgpipe-tools/]
    - key: {prefix: build, files: [Cargo.lock]}
      paths: [.cache/cargo/registry/, target/]
  script:
    - mamba install --quiet --yes rust=1.95
    - .ci/run
    - cp target/debug/tgpipe tgpipe
  artifacts:
    paths: [tgpipe]
    expire_in: 1 day

# Lints and previews the example as a user would. Its state is local, so every stack is new.
preview-example:
  stage: example
  image: condaforge/miniforge3:25.3.1-0
  needs: [test]
  script:
    - mamba install --quiet --yes terragrunt=1.0.6 opentofu=1.11.5
    - ./tgpipe lint examples/two-accounts --format codequality --output tgpipe-lint.json
    - ./tgpipe generate examples/two-accounts --all --output tgpipe-pipeline.yml
    - ./tgpipe plan examples/two-accounts --all
  artifacts:
    paths: [tgpipe-pipeline.yml]
    reports:
      codequality: tgpipe-lint.json

# Uploads static binaries and their checksums to the project's generic packages.
release:
  stage: release
  image: rust:1
  rules:
    - if: $CI_COMMIT_TAG =~ /^v?\d/
  dependencies: []
  script:
    - apt-get update -qq && apt-get install -qq -y python3-venv
    - python3 -m venv /tmp/zig && . /tmp/zig/bin/activate && pip install --quiet cargo-zigbuild
    - mkdir dist
    - |
      for target in x86_64-unknown-linux-musl aarch64-unknown-linux-musl; do
        rustup target add "$target"
        cargo zigbuild --locked --release --target "$target"
        cp "target/$target/release/tgpipe" "dist/tgpipe-$target"
      done
    - cd dist
    - sha256sum tgpipe-* >SHA256SUMS
    - |
      for file in *; do
        curl --fail --silent --show-error --header "JOB-TOKEN: $CI_JOB_TOKEN" --upload-file "$file" \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/tgpipe/$CI_COMMIT_TAG/$file"
      done
  artifacts:
    paths: [dist/]

# The catalog takes only a semantic version, and an image's tag cannot hold the `+` of a build suffix.
.version-tag:
  stage: release
  rules:
    - if: $CI_COMMIT_TAG =~ /^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$/

# Needs a runner that allows Docker in Docker.
release-image:
  extends: .version-tag
  image: docker:cli
  services: [docker:dind]
  dependencies: []
  variables:
    DOCKER_TLS_CERTDIR: /certs
  script:
    - printf %s "$CI_REGISTRY_PASSWORD" | docker login --username "$CI_REGISTRY_USER" --password-stdin "${CI_REGISTRY:?turn on the container registry of this project}"
    - docker build --pull --tag "$CI_REGISTRY_IMAGE:$CI_COMMIT_TAG" .
    - docker push "$CI_REGISTRY_IMAGE:$CI_COMMIT_TAG"

# In a catalog project, a release publishes the components under templates/.
release-component:
  extends: .version-tag
  image: registry.gitlab.com/gitlab-org/cli:latest
  needs: [release-image]
  script:
    - echo "Releasing $CI_COMMIT_TAG"
  release:
    tag_name: $CI_COMMIT_TAG
    description: Include $CI_SERVER_FQDN/$CI_PROJECT_PATH/pipeline@$CI_COMMIT_TAG with the image $CI_REGISTRY_IMAGE:$CI_COMMIT_TAG.
