# An image for the parent pipeline and the generated jobs: tgpipe, Terragrunt, OpenTofu, git and curl.
# conda-forge has Terragrunt for amd64 only, so another machine builds and runs this image under emulation.
ARG PLATFORM=linux/amd64

FROM --platform=$PLATFORM rust:1-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source --root /tgpipe

FROM --platform=$PLATFORM condaforge/miniforge3:25.3.1-0 AS tools
ARG TERRAGRUNT_VERSION=1.0.6
ARG OPENTOFU_VERSION=1.11.5
RUN mamba create --yes --prefix /tools "terragrunt=$TERRAGRUNT_VERSION" "opentofu=$OPENTOFU_VERSION"

FROM --platform=$PLATFORM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git openssh-client \
    && rm -rf /var/lib/apt/lists/*
COPY --from=tools /tools/bin/terragrunt /tools/bin/tofu /usr/local/bin/
COPY --from=build /tgpipe/bin/tgpipe /usr/local/bin/
RUN tgpipe --version && terragrunt --version && tofu --version
