package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// list times pawl list on two public fleets, which are in PAWL_CORPUS, in turns with the baseline.
func (b *bench) list() {
	for _, fleet := range []string{"radix", "home-ops"} {
		dir := filepath.Join(os.Getenv("PAWL_CORPUS"), "fleets", fleet)
		listWith := func(program string) func() usage {
			return func() usage {
				command := exec.Command(program, "list", dir)
				command.Env = world.Env(b.TempDir())
				used, _ := b.run(command, timeOnly)
				return used
			}
		}
		ratio := b.pairedRatio(
			contender{fleet, listWith(b.program("pawl"))},
			contender{"the release 1f96fb6", listWith(b.baselineProgram())},
		)
		b.expect(ratio <= 0.5, "0.5", "%s takes %.2f times as long as before", fleet, ratio)
	}
}

// kustomization compares the plan of 1,000 releases in one kustomization, without preflight, with kustomize build.
func (b *bench) kustomization() {
	b.compareWithKustomize("with common steps", "")
	b.compareWithKustomize("with a step that needs kustomize's library", "images: [{name: shop, newTag: v2}]\n")
}

func (b *bench) compareWithKustomize(label, moreSteps string) {
	const releases = 1000
	charts := world.NewCharts(b)
	charts.Publish("shop", "1.4.2", "1.4.9")
	files := world.Files{
		"pawl.yaml":                 "rules: [{chart: patch, preflight: \"off\"}]\n",
		"clusters/prod/charts.yaml": world.HelmRepository(charts.URL),
	}
	// The namespace and the patch make Pawl build the folder, which it skips for a mere list of resources.
	kustomization := moreSteps + "namespace: web\npatches:\n- target: {kind: HelmRelease}\n" +
		"  patch: '- {op: add, path: /spec/timeout, value: 5m}'\nresources:\n- charts.yaml\n"
	for n := range releases {
		name := fmt.Sprintf("shop-%04d", n)
		files["clusters/prod/"+name+".yaml"] = fmt.Sprintf(releaseOfShop, name)
		kustomization += "- " + name + ".yaml\n"
	}
	files["clusters/prod/kustomization.yaml"] = kustomization
	dir := b.TempDir()
	files.Write(b, dir)

	// counting runs a command, and fails unless its output has a text once for each release.
	counting := func(text, program string, args ...string) func() usage {
		return func() usage {
			command := exec.Command(program, args...)
			command.Env = world.Env(b.TempDir())
			used, out := b.run(command, timeOnly)
			if count := bytes.Count(out, []byte(text)); count != releases {
				b.Fatalf("%s printed %s %d times", command, text, count)
			}
			return used
		}
	}
	ratio := b.pairedRatio(
		contender{"pawl plan", counting(`"state": "update"`, b.program("pawl"), "plan", dir, "-o", "json")},
		contender{"kustomize build", counting("timeout: 5m", "kustomize", "build", dir+"/clusters/prod")},
	)
	b.expect(ratio <= 1.5, "1.5 times", "%s, %.2f times as long as kustomize build", label, ratio)
}

const releaseOfShop = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: %s
spec:
  interval: 10m
  chart:
    spec:
      chart: shop
      version: 1.4.2
      sourceRef:
        kind: HelmRepository
        name: charts
  values:
    replicaCount: 2
`
