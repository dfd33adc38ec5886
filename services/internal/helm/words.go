package helm

import (
	"path"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

// Words returns all that the chart and its subcharts may use as a key of their values.
func (c *Chart) Words() *secretkey.Words {
	if c.words != nil {
		return c.words
	}
	c.words = &secretkey.Words{}
	for _, each := range family(c.loaded) {
		for _, file := range each.Raw {
			// A subchart's files are read with that subchart. Helm renders neither definitions nor manuals.
			folder, _, _ := strings.Cut(file.Name, "/")
			if folder != "charts" && folder != "crds" && path.Ext(file.Name) != ".md" {
				c.words.AddText(file.Data)
			}
		}
	}
	return c.words
}
