package kustomize

import (
	"errors"
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

func TestPlanFS(t *testing.T) {
	fileSystem := planFS{folders: []*folder{{}}, files: []*virtualFile{{content: yamltree.NewString("text")}}}

	t.Run("holds only the plan", func(t *testing.T) {
		for name, want := range map[string]bool{
			"/k0": true, "/k0/kustomization.yaml": true, "/k0/../f0": true,
			"/k1": false, "/k0/kustomization.yml": false, "/f1": false, "/f-1": false, t.TempDir(): false,
		} {
			if got := fileSystem.Exists(name); got != want {
				t.Errorf("Exists(%q) = %t, want %t", name, got, want)
			}
		}
	})
	t.Run("refuses other operations", func(t *testing.T) {
		_, createErr := fileSystem.Create("/f0")
		_, openErr := fileSystem.Open("/f0")
		_, readDirErr := fileSystem.ReadDir("/k0")
		_, globErr := fileSystem.Glob("/*")
		for method, err := range map[string]error{
			"Create":    createErr,
			"Open":      openErr,
			"ReadDir":   readDirErr,
			"Glob":      globErr,
			"Walk":      fileSystem.Walk("/k0", nil),
			"Mkdir":     fileSystem.Mkdir("/k1"),
			"MkdirAll":  fileSystem.MkdirAll("/k1"),
			"RemoveAll": fileSystem.RemoveAll("/k0"),
			"WriteFile": fileSystem.WriteFile("/f0", nil),
		} {
			if !errors.Is(err, errNotAllowed) {
				t.Errorf("%s returned %v", method, err)
			}
		}
	})
}
