package helm

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

// Template is the source of one template file.
type Template struct {
	// Name is the file's path within its own chart, such as templates/service.yaml.
	Name string
	Text string
}

// Templates returns the templates of the chart and its subcharts.
func (c *Chart) Templates() []Template {
	var templates []Template
	for _, member := range withSubcharts(c.loaded) {
		for _, file := range member.Templates {
			templates = append(templates, Template{Name: file.Name, Text: string(file.Data)})
		}
	}
	return templates
}

// TemplateSize returns the bytes in the templates of the chart and its subcharts, as a measure of a render's cost.
func (c *Chart) TemplateSize() int {
	size := 0
	for _, member := range withSubcharts(c.loaded) {
		for _, file := range member.Templates {
			size += len(file.Data)
		}
	}
	return size
}

// SearchActions returns the first group of each match of a pattern in the templates' actions.
func (c *Chart) SearchActions(pattern *regexp.Regexp) []string {
	var found []string
	for _, match := range pattern.FindAllSubmatch(c.actions, -1) {
		found = append(found, string(match[1]))
	}
	return found
}

// Mentions reports whether the templates' actions have a text.
func (c *Chart) Mentions(text string) bool {
	return bytes.Contains(c.actions, []byte(text))
}

// extractActions returns the text between each "{{" and "}}" of a template, with a space before each action. It does
// not parse the template, so a "}}" inside a string ends an action early.
func extractActions(template []byte) []byte {
	var actions []byte
	rest := template
	for {
		_, opened, isFound := bytes.Cut(rest, []byte("{{"))
		if !isFound {
			return actions
		}
		action, afterAction, _ := bytes.Cut(opened, []byte("}}"))
		actions = append(actions, ' ')
		actions = append(actions, action...)
		rest = afterAction
	}
}

// Words returns every word that the chart and its subcharts may use as a key of their values.
func (c *Chart) Words() *secretkey.Words {
	if c.words != nil {
		return c.words
	}
	c.words = &secretkey.Words{}
	for _, member := range withSubcharts(c.loaded) {
		for _, file := range member.Raw {
			// A subchart's files are read with that subchart. Helm renders neither CRDs nor manuals.
			folder, _, _ := strings.Cut(file.Name, "/")
			if folder != "charts" && folder != "crds" && path.Ext(file.Name) != ".md" {
				c.words.AddText(file.Data)
			}
		}
	}
	return c.words
}
