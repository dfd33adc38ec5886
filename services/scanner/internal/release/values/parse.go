package values

import (
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Cache keeps parsed files of values, which many releases share. The zero value is ready to use.
type Cache struct {
	files cache.Memo[contentKey, parseResult]
}

type contentKey struct{ value, marked string }

type parseResult struct {
	values *yamltree.Node
	err    *yamldoc.Error
}

// Prune forgets the files that have not been used since the last call.
func (c *Cache) Prune() { c.files.Prune() }

// Parse reads a file of values. An error's line counts from the start of the content, and its message quotes none of
// the content.
func (c *Cache) Parse(content *yamltree.Node) (*yamltree.Node, *yamldoc.Error) {
	result := c.files.Get(contentKey{content.Value, content.Marked}, func() parseResult {
		parsed, err := parseValues(content)
		return parseResult{parsed, err}
	})
	return result.values, result.err
}

func parseValues(content *yamltree.Node) (*yamltree.Node, *yamldoc.Error) {
	file, syntaxErr := yamldoc.Parse([]byte(content.Value))
	if syntaxErr != nil {
		return nil, syntaxErr
	}
	if err := file.CheckAliases(); err != nil {
		return nil, err
	}
	parsed, err := origin.ParseEmbedded(content)
	switch {
	case err != nil:
		return nil, &yamldoc.Error{Line: 1, Message: "Helm cannot read this YAML"}
	case parsed.Kind == yamltree.Null:
		return yamltree.NewMap(), nil
	case parsed.Kind != yamltree.Map:
		return nil, &yamldoc.Error{Line: 1, Message: "values must be a YAML map; for a single value, use targetPath"}
	default:
		return parsed, nil
	}
}
