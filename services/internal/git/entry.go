package git

import (
	"path"
	"slices"
	"strings"
)

// Kind is the type of an Entry.
type Kind int

// The values of Kind.
const (
	Regular Kind = iota
	Symlink
	Submodule
)

// Entry is a file, a symbolic link or a submodule in a Tree. Folders have no Entry.
type Entry struct {
	Path string
	Kind Kind
	// Blob is the hash of the content. It is empty if the hash cannot be known without reading the file.
	Blob string
}

// KustomizationNames are the names under which kustomize looks for a folder's kustomization file.
var KustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// These identify the files, other than YAML, whose comments start with "#".
var (
	textExtensions = []string{
		".sh", ".bash", ".env", ".mk", ".tf", ".tfvars", ".hcl", ".toml", ".properties", ".py", ".txt",
	}
	textNames = []string{"Kustomization", "Makefile", "Dockerfile", "Containerfile", "Tiltfile", "justfile", "Justfile"}
)

// IsYAML reports whether Flux would look for manifests in the entry.
func (e Entry) IsYAML() bool {
	extension := path.Ext(e.Path)
	return extension == ".yaml" || extension == ".yml"
}

// IsText reports whether the entry is a type of file whose comments start with "#".
func (e Entry) IsText() bool {
	name := path.Base(e.Path)
	return e.IsYAML() || slices.Contains(textExtensions, path.Ext(name)) || slices.Contains(textNames, name)
}

// AffectsBuildByPresence reports whether the entry's mere presence changes which files a build reads. That is true of
// a symbolic link, a .sourceignore, a kustomization file and a file that overrides a source.
func (e Entry) AffectsBuildByPresence() bool {
	if e.Kind != Regular {
		return e.Kind == Symlink
	}
	name := path.Base(e.Path)
	return name == ".sourceignore" || slices.Contains(KustomizationNames, name) || e.OverridesSource()
}

// OverridesSource reports whether Argo CD may lay the entry over each source that names the entry's folder.
func (e Entry) OverridesSource() bool {
	name := path.Base(e.Path)
	return strings.HasPrefix(name, ".argocd-source") && path.Ext(name) == ".yaml"
}

// IsWatched reports whether a change to the entry could matter even if no build read the entry.
// The scanner lists all watched entries, and git-committer checks them before it writes.
func (e Entry) IsWatched() bool {
	if e.AffectsBuildByPresence() {
		return true
	}
	return e.Kind == Regular && e.IsText()
}
