package validate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, document string) validate.Object {
	t.Helper()
	var object validate.Object
	must(t, yaml.Unmarshal([]byte(document), &object))
	return object
}

// realisticObjects returns the objects in testdata, all of which are valid.
func realisticObjects(t *testing.T) []validate.Object {
	t.Helper()
	files, err := filepath.Glob("testdata/*.yaml")
	must(t, err)
	var objects []validate.Object
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		for document := range strings.SplitSeq(string(content), "\n---\n") {
			objects = append(objects, parse(t, document))
		}
	}
	return objects
}
