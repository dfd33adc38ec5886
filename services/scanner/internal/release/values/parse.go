package values

import (
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Cache keeps parsed values, which many releases share. The zero value is ready.
type Cache struct{ texts cache.Memo[textKey, parsed] }

type textKey struct{ value, marked string }

type parsed struct {
	values *yamltree.Node
	fault  *yamldoc.Error
}

// Sweep forgets what has not been used since the last sweep.
func (c *Cache) Sweep() { c.texts.Prune() }

// Parse reads a values file. A fault's line counts within the text, and its message quotes none of it.
func (c *Cache) Parse(text *yamltree.Node) (*yamltree.Node, *yamldoc.Error) {
	p := c.texts.Get(textKey{text.Value, text.Marked}, func() parsed {
		file, fault := yamldoc.Parse([]byte(text.Value))
		if fault == nil {
			fault = file.CheckAliases()
		}
		if fault != nil {
			return parsed{fault: fault}
		}
		switch values, err := origin.Inside(text); {
		case err != nil:
			return parsed{fault: &yamldoc.Error{Line: 1, Message: "Helm cannot read this YAML"}}
		case values.Kind == yamltree.Null:
			return parsed{values: yamltree.NewMap()}
		case values.Kind != yamltree.Map:
			return parsed{fault: &yamldoc.Error{Line: 1, Message: "values must be a YAML map; for a single value, use targetPath"}}
		default:
			return parsed{values: values}
		}
	})
	return p.values, p.fault
}
