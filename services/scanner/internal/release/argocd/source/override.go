package source

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Open returns a Folder with the files of its repository, and with the override files in its folder applied. The
// problem says why Argo CD would refuse the source. The source is returned even then.
func (s Source) Open(view *origin.View) (Source, *pawlv1.Problem) {
	s.View = view
	s.Overrides = nil
	s.AbsentOverrides = nil
	for _, name := range s.overrideNames() {
		name = path.Join(s.Dir(), name)
		_, file, err := view.Resolve(name)
		if errors.Is(err, fs.ErrNotExist) {
			s.AbsentOverrides = append(s.AbsentOverrides, name)
		}
		if file == nil {
			continue
		}
		s.Overrides = append(s.Overrides, file)
		patch, failure := parseOverride(file)
		if failure != nil {
			return s, failure
		}
		s.Node = patchSettings(s.Node, patch)
	}
	return s, s.CheckType()
}

// CheckType returns a problem if the source has settings for several tools, which Argo CD refuses.
func (s Source) CheckType() *pawlv1.Problem {
	types := s.explicitTypes()
	if len(types) < 2 {
		return nil
	}
	message := fmt.Sprintf("%s has both %s and %s; Argo CD accepts only one", s, types[0], types[1])
	return problem.Error(s.At(s.Node.Get(string(types[1]))), message)
}

// overrideNames returns the names of the override files, from weakest to strongest. Argo CD puts the namespace in the
// name if the Application is outside Argo CD's own namespace. Git may not say whether it is, so both names count.
func (s Source) overrideNames() []string {
	id := s.App.ID
	names := []string{".argocd-source.yaml", ".argocd-source-" + id.Name + ".yaml"}
	if id.Namespace != "" && id.Namespace != DefaultNamespace {
		names = append(names, ".argocd-source-"+id.Namespace+"_"+id.Name+".yaml")
	}
	return names
}

// DefaultNamespace is the namespace in which Argo CD is usually installed.
const DefaultNamespace = "argocd"

func parseOverride(file *origin.File) (*yamltree.Node, *pawlv1.Problem) {
	if file.Err != nil {
		return nil, problem.Error(problem.At(file.Path, 1), "the override file cannot be read: "+file.Err.Error())
	}
	parsed, syntaxErr := yamldoc.Parse(file.Content)
	if syntaxErr == nil {
		syntaxErr = parsed.CheckAliases()
	}
	if syntaxErr != nil {
		return nil, problem.Error(problem.At(file.Path, syntaxErr.Line), syntaxErr.Message)
	}
	patch, err := origin.ParseEmbedded(file.Data())
	if err != nil || patch.Kind != yamltree.Map && patch.Kind != yamltree.Null {
		return nil, problem.Error(problem.At(file.Path, 1), "an override file must be a YAML map")
	}
	return patch, nil
}

// patchSettings applies a JSON merge patch to a source. Argo CD decodes the result over the source as it was, so a
// null removes nothing, except within valuesObject.
func patchSettings(target, patch *yamltree.Node) *yamltree.Node {
	merged := copyMap(target)
	for key, field := range patch.Fields {
		switch {
		case field.Kind == yamltree.Null:
		case key == "valuesObject":
			merged.Fields[key] = mergePatch(target.Get(key), field)
		case field.Kind == yamltree.Map:
			merged.Fields[key] = patchSettings(target.Get(key), field)
		default:
			merged.Fields[key] = field
		}
	}
	return merged
}

// mergePatch applies a JSON merge patch, as RFC 7386 defines it.
func mergePatch(target, patch *yamltree.Node) *yamltree.Node {
	if patch.Kind != yamltree.Map {
		return patch
	}
	merged := copyMap(target)
	for key, field := range patch.Fields {
		if field.Kind == yamltree.Null {
			delete(merged.Fields, key)
		} else {
			merged.Fields[key] = mergePatch(target.Get(key), field)
		}
	}
	return merged
}

// copyMap returns a map with the fields of a node, which may be nil or of another kind.
func copyMap(n *yamltree.Node) *yamltree.Node {
	copied := yamltree.NewMap()
	if n != nil {
		maps.Copy(copied.Fields, n.Fields)
	}
	return copied
}
