package reference

import (
	"fmt"
	"strings"
)

const sharedComponent = `apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target:
    kind: HelmRelease
  patch: |
    - op: add
      path: /spec/values/logLevel
      value: ${LOG_LEVEL}
`

const overlay = `apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: web
resources:
- release.yaml
components:
- ../../../components/common
`

const fluxKustomization = `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: %s
  namespace: flux-system
spec:
  interval: 10m
  path: ./%s
  prune: true
  sourceRef:
    kind: GitRepository
    name: flux-system
  postBuild:
    substitute:
      LOG_LEVEL: warn
`

// firstTag is the unrelated tag in each release's values, before any commit has moved it.
const firstTag = "1.4.0"

// addOverlay moves a release to a folder of its own, and leaves a Flux Kustomization in its place.
func (f *Fleet) addOverlay(dir, name string) {
	folder := strings.Replace(dir, "clusters/", "apps/", 1) + name
	image := "    image:\n      tag: " + firstTag + "\n"
	f.Files[folder+"/release.yaml"] = strings.Replace(f.Files[dir+name+".yaml"], "    logLevel: warn\n", image, 1)
	f.Files[folder+"/kustomization.yaml"] = overlay
	f.Files[dir+name+".yaml"] = fmt.Sprintf(fluxKustomization, name, folder)
	f.Files["components/common/kustomization.yaml"] = sharedComponent
}
