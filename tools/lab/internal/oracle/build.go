package oracle

import (
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// Text returns the string at a path in an object's spec, or "".
func Text(o Object, keys ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, append([]string{"spec"}, keys...)...)
	return text
}

// Build returns all that flux build kustomization makes of a cluster's folder, and of every
// Kustomization that this leads to. It writes into dir while it runs, and reads no substituteFrom.
func Build(t *testing.T, dir, entry string) []Object {
	t.Helper()
	flux, err := exec.LookPath("flux")
	if err != nil {
		t.Skip("the flux command is not installed")
	}
	scratch := t.TempDir()
	build := func(kustomization Object) []Object {
		spelled, err := kustomization.MarshalJSON()
		world.Must(t, err)
		world.Files{"kustomization.json": string(spelled)}.Write(t, scratch)
		result := world.Run(t, dir, flux, "build", "kustomization", kustomization.GetName(), "--namespace", kustomization.GetNamespace(), "--dry-run",
			"--path", filepath.Join(dir, path.Clean("/"+Text(kustomization, "path"))), "--kustomization-file", filepath.Join(scratch, "kustomization.json"))
		if result.Code != 0 {
			t.Fatalf("flux build kustomization %s: %s", kustomization.GetName(), result.Stderr)
		}
		return Decode(t, []byte(result.Stdout))
	}
	objects := build(Decode(t, []byte("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, "+
		"metadata: {name: entry, namespace: flux-system}, spec: {path: "+entry+", sourceRef: {kind: GitRepository, name: flux-system}}}"))[0])
	for i := 0; i < len(objects); i++ {
		if o := objects[i]; o.GetKind() == "Kustomization" && path.Clean(Text(o, "path")) != entry {
			objects = append(objects, build(o)...)
		}
	}
	return objects
}
