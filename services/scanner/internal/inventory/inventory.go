// Package inventory finds a repository's clusters, releases and pins.
package inventory

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/repo"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

var (
	lfsPointer   = []byte("version https://git-lfs.github.com/spec/")
	mentionsPins = regexp.MustCompile(`HelmRelease|OCIRepository|pawl\.dev/`)
)

type reader struct {
	tree      repo.Tree
	inventory *pawlv1.Inventory
	policy    *policy.File

	objects []*object
	// namespaces holds the namespace that each folder's kustomization.yaml sets.
	namespaces map[string]string
	// unreadable holds the text of files that may have releases in them.
	unreadable map[string][]byte
}

// Read takes stock of a tree. What cannot be understood becomes a problem; an error
// means that the tree itself could not be read.
func Read(tree repo.Tree) (*pawlv1.Inventory, error) {
	entries, err := tree.Entries()
	if err != nil {
		return nil, err
	}
	r := &reader{
		tree: tree, inventory: &pawlv1.Inventory{}, policy: &policy.File{},
		namespaces: map[string]string{}, unreadable: map[string][]byte{},
	}
	charts := chartFolders(entries)
	for _, entry := range entries {
		if entry.IsYAML() {
			if err := r.readFile(entry, inAny(charts, entry.Path)); err != nil {
				return nil, err
			}
		}
	}
	r.findReleases()
	slices.SortFunc(r.inventory.Releases, func(a, b *pawlv1.Release) int {
		return cmp.Or(cmp.Compare(a.GetCluster(), b.GetCluster()), cmp.Compare(a.GetNamespace(), b.GetNamespace()),
			cmp.Compare(a.GetName(), b.GetName()), problem.CompareLocations(a.GetLocation(), b.GetLocation()))
	})
	r.inventory.Problems = problem.Sorted(r.inventory.GetProblems())
	return r.inventory, nil
}

// chartFolders returns the template folders of Helm charts, whose files only look like YAML.
func chartFolders(entries []repo.Entry) map[string]bool {
	folders := map[string]bool{}
	for _, entry := range entries {
		if path.Base(entry.Path) == "Chart.yaml" {
			folders[path.Join(path.Dir(entry.Path), "templates")] = true
		}
	}
	return folders
}

func inAny(folders map[string]bool, file string) bool {
	return slices.ContainsFunc(ancestors(file), func(folder string) bool { return folders[folder] })
}

// ancestors returns the folders that file is in, innermost first.
func ancestors(file string) []string {
	var folders []string
	for file != "." {
		file = path.Dir(file)
		folders = append(folders, file)
	}
	return folders
}

func (r *reader) report(p *pawlv1.Problem) { r.inventory.Problems = append(r.inventory.Problems, p) }

func (r *reader) readFile(entry repo.Entry, isTemplate bool) error {
	top := problem.At(entry.Path, 1)
	var content []byte
	err := errNotRegular
	if entry.Kind == repo.Regular {
		content, err = r.tree.Read(entry)
	}
	switch {
	case err == nil:
		r.inventory.Files = append(r.inventory.Files, &pawlv1.FileState{Path: entry.Path, Blob: cmp.Or(entry.Blob, repo.BlobID(content))})
	case !errors.Is(err, errNotRegular) && !errors.Is(err, repo.ErrTooLarge) && !errors.Is(err, fs.ErrPermission):
		return err
	case entry.Path == policy.FileName:
		return fmt.Errorf("%s: %w", entry.Path, err)
	case errors.Is(err, errNotRegular):
		r.report(problem.Warning(top, "passed over: "+err.Error()))
		return nil
	default:
		r.report(problem.Error(top, "passed over: "+err.Error()))
		return nil
	}
	switch {
	case entry.Path == policy.FileName:
		r.readPolicy(content)
	case entry.Path == "pawl.yml":
		return errors.New("pawl.yml: Pawl reads its policy from pawl.yaml; rename the file")
	case bytes.HasPrefix(content, lfsPointer):
		r.report(problem.Warning(top, "passed over: it is a Git LFS pointer"))
	case !isTemplate:
		r.readManifest(entry.Path, content)
	}
	return nil
}

var errNotRegular = errors.New("it is a symbolic link, and those are not followed")

func (r *reader) readPolicy(content []byte) {
	r.inventory.PolicyFile = append([]byte{}, content...)
	file, problems := policy.ParseFile(content)
	r.inventory.Problems = append(r.inventory.Problems, problems...)
	r.policy = cmp.Or(file, r.policy)
}

func (r *reader) readManifest(name string, content []byte) {
	file, fault := yamldoc.Parse(content)
	for i := 0; fault == nil && i < len(file.Documents); i++ {
		fault = yamldoc.DuplicateKey(file.Documents[i])
	}
	if fault != nil {
		p := problem.Error(problem.At(name, fault.Line), fault.Message)
		// Dropping the zero bytes lets UTF-16 be searched too.
		if content = bytes.ReplaceAll(content, []byte{0}, nil); mentionsPins.Match(content) {
			p.HidesPins, r.unreadable[name] = true, content
		}
		r.report(p)
		return
	}
	for _, document := range file.Documents {
		if base := path.Base(name); base == "kustomization.yaml" || base == "kustomization.yml" {
			r.namespaces[path.Dir(name)] = yamldoc.Text(document, "namespace")
		}
		r.readDocument(name, file, document)
	}
}
