package oracle

import (
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// SpecString returns the string at a path in an object's spec, or "".
func SpecString(o Object, keys ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, append([]string{"spec"}, keys...)...)
	return text
}

// Build returns the objects that `flux build kustomization` produces from the folder entry, and from every Flux
// Kustomization that those objects include. Flux writes into dir while it runs, and ignores substituteFrom.
func Build(t *testing.T, dir, entry string) []Object {
	t.Helper()
	flux, err := exec.LookPath("flux")
	if err != nil {
		t.Skip("the flux command is not installed")
	}
	root := "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, " +
		"metadata: {name: entry, namespace: flux-system}, " +
		"spec: {path: " + entry + ", sourceRef: {kind: GitRepository, name: flux-system}}}"
	objects := buildKustomization(t, flux, dir, Decode(t, []byte(root))[0])
	// The list grows while the loop runs.
	for i := 0; i < len(objects); i++ {
		o := objects[i]
		if o.GetKind() == "Kustomization" && path.Clean(SpecString(o, "path")) != entry {
			objects = append(objects, buildKustomization(t, flux, dir, o)...)
		}
	}
	return objects
}

// buildKustomization runs the flux program on one Flux Kustomization of the repository in dir.
func buildKustomization(t *testing.T, flux, dir string, kustomization Object) []Object {
	t.Helper()
	encoded, err := kustomization.MarshalJSON()
	world.Must(t, err)
	scratch := t.TempDir()
	world.Files{"kustomization.json": string(encoded)}.Write(t, scratch)
	result := world.Run(t, dir, flux, "build", "kustomization", kustomization.GetName(),
		"--namespace", kustomization.GetNamespace(),
		"--dry-run",
		"--path", filepath.Join(dir, path.Clean("/"+SpecString(kustomization, "path"))),
		"--kustomization-file", filepath.Join(scratch, "kustomization.json"),
	)
	if result.Code != 0 {
		t.Fatalf("flux build kustomization %s: %s", kustomization.GetName(), result.Stderr)
	}
	return Decode(t, []byte(result.Stdout))
}
