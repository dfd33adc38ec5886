apiVersion: v2
name: pawl
description: Keeps the charts and images of Flux HelmReleases up to date in git
type: application
# make release sets version and appVersion from the git tag.
version: 0.0.0
appVersion: devel
kubeVersion: ">=1.30.0-0"
