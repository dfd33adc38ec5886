package kustomize_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// files maps the paths of a repository to their contents.
type files map[string]string

const (
	rootFile        = "app/kustomization.yaml"
	componentHeader = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
)

// manifest returns an object whose spec.version is on line 5.
func manifest(name, version string) string {
	const format = "apiVersion: example.org/v1\nkind: App\nmetadata: {name: %s}\nspec:\n  version: %s\n"
	return fmt.Sprintf(format, name, version)
}

// newRequest returns a request for the folder "app" of a repository. fluxSpec may be empty.
func newRequest(t *testing.T, fileCache *origin.Cache, repository files, fluxSpec string) kustomize.Request {
	t.Helper()
	tree := git.Memory{}
	for name, content := range repository {
		tree[name] = []byte(content)
	}
	if fluxSpec != "" {
		tree["sync.yaml"] = []byte(fluxSpec)
	}
	snapshot, err := fileCache.Open(tree)
	if err != nil {
		t.Fatal(err)
	}
	request := kustomize.Request{View: snapshot.FullView(), Paths: []string{"app"}, At: problem.At("sync.yaml", 1)}
	if fluxSpec != "" {
		request.FluxSpec = snapshot.Lookup("sync.yaml").Manifest().Documents[0]
	}
	return request
}

// build builds the folder "app" with empty caches.
func build(t *testing.T, repository files, fluxSpec string) (*kustomize.Result, *origin.View) {
	t.Helper()
	request := newRequest(t, &origin.Cache{}, repository, fluxSpec)
	return new(kustomize.Builder).Build(request), request.View
}

// objectNames returns the sorted names of the built objects. The name of an object in doubt ends in "?".
func objectNames(result *kustomize.Result) string {
	var names []string
	for _, object := range result.Objects {
		name := object.Text("metadata", "name")
		if object.Uncertainty != nil {
			name += "?"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// findLeaf returns the leaf at a path such as spec.containers[0].image, in the first object that has it.
func findLeaf(t *testing.T, result *kustomize.Result, field string) *yamltree.Node {
	t.Helper()
	for _, object := range result.Objects {
		for path, leaf := range object.Leaves() {
			if path.String() == field {
				return leaf
			}
		}
	}
	t.Fatalf("no object has %s; the problems are %v", field, result.Problems)
	return nil
}

// expectProblem checks that the build has exactly one problem, and that the problem starts with want.
func expectProblem(t *testing.T, result *kustomize.Result, want string) {
	t.Helper()
	if len(result.Problems) != 1 || !strings.HasPrefix(problem.String(result.Problems[0]), want) {
		t.Errorf("the problems are %v, want one that starts with %q", result.Problems, want)
	}
}
