// Package commitmsg writes Pawl's commit messages, and reads their trailers back.
package commitmsg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// defaultTemplate is the text of a commit message above its trailers, unless the configuration has a template.
const defaultTemplate = "{{.Subject}}\n\n" + pinsTemplate + valuesTemplate + "\n" + detailsTemplate

// pinsTemplate gives a line for each pin. The line names its chart or image only if the commit moves several, and
// its applications only if the commit is for several and the names differ.
const pinsTemplate = `{{range .Pins}}- ` +
	`{{if and (gt (len $.Applications) 1) (ne (join .Applications "") .Name)}}{{join .Applications ", "}}: {{end}}` +
	`{{if or (gt (len $.Charts) 1) (gt (len $.Images) 1) (and $.Charts $.Images)}}` +
	`{{.Name}}{{range .OtherCharts}}, {{.}}{{end}}{{range .OtherImages}}, {{.}}{{end}} {{end}}` +
	`{{.From}} -> {{.Target}} in {{join .Clusters ", "}} ({{.File}}:{{.Line}}), policy {{.Policy}}` + "\n" +
	`{{end}}`

const valuesTemplate = `{{if .ValueEdits}}
Values:
{{range .ValueEdits}}- {{.}}
{{end}}{{end}}`

const detailsTemplate = `Source: {{join .Sources ", "}}
Preflight: {{.Preflight}}
{{range .Remarks}}- {{.}}
{{end}}`

const (
	maxRemarks      = 10
	maxRemarkLength = 400
)

// Template turns a commit's pins into its message.
type Template struct{ parsed *template.Template }

// templateData is what a template sees. Users' templates refer to its fields and to Pin's, so they must not be renamed.
type templateData struct {
	Kind, Name, Group, To, Preflight                           string
	Charts, Images, From, Clusters, Policies, Sources, Remarks []string
	Pins                                                       []Pin
	Rollback                                                   bool
	ValueEdits, Applications                                   []string
	Subject, Bundle                                            string
}

// NewTemplate parses a template, and checks it by rendering a sample commit. An empty source gives the default.
func NewTemplate(source string) (*Template, error) {
	functions := template.FuncMap{"join": strings.Join}
	parsed, err := template.New("commit").Funcs(functions).Parse(cmp.Or(source, defaultTemplate))
	if err != nil {
		return nil, err
	}
	t := &Template{parsed: parsed}
	sample := Pin{Kind: "chart", Name: "shop", From: "1.4.2", To: "1.4.9", Clusters: []string{"staging"}}
	if _, err := t.Write(Trailers{Pins: []Pin{sample}}); err != nil {
		return nil, err
	}
	return t, nil
}

// Write returns the message for a commit: the template's text, followed by the trailers.
func (t *Template) Write(trailers Trailers) (string, error) {
	var rendered strings.Builder
	if err := t.parsed.Execute(&rendered, newTemplateData(trailers)); err != nil {
		return "", err
	}
	prose := strings.TrimSpace(rendered.String())
	if prose == "" {
		return "", errors.New("template: commit: it gives an empty message")
	}
	block, err := trailers.format()
	if err != nil {
		return "", fmt.Errorf("writing trailers: %w", err)
	}
	return prose + "\n\n" + block, nil
}

func newTemplateData(trailers Trailers) templateData {
	pins := lists.Map(trailers.Pins, Pin.sanitized)
	var from, clusters, policies, sources, remarks []string
	for _, pin := range pins {
		from = append(from, pin.From)
		clusters = append(clusters, pin.Clusters...)
		policies = append(policies, pin.Policy)
		sources = append(sources, pin.Source)
		remarks = append(remarks, pin.Remarks...)
	}
	remarks = lists.Set(remarks)
	first := trailers.Leading()[0]
	return templateData{
		Kind:       first.Kind,
		Name:       sanitize.Line(trailers.Name()),
		Group:      sanitize.Line(first.Group),
		To:         sanitize.Line(trailers.To()),
		Preflight:  trailers.Preflight(),
		Charts:     lists.Map(trailers.Charts(), sanitize.Line),
		Images:     lists.Map(trailers.Images(), sanitize.Line),
		From:       lists.Set(from),
		Clusters:   lists.Set(clusters),
		Policies:   lists.Set(policies),
		Sources:    lists.Set(sources),
		Remarks:    remarks[:min(len(remarks), maxRemarks)],
		Pins:       pins,
		Rollback:   first.Rollback,
		ValueEdits: describeValueEdits(trailers.Pins),

		Subject:      sanitize.Line(trailers.subject()),
		Applications: lists.Map(trailers.applications(), sanitize.Line),
		Bundle:       sanitize.Line(first.Bundle),
	}
}

// describeValueEdits returns a line for each distinct edit, which is safe to print.
func describeValueEdits(pins []Pin) []string {
	var lines []string
	for _, pin := range pins {
		for _, edit := range pin.ValueEdits {
			description := text.Cut(edit.Description, maxRemarkLength)
			line := sanitize.Line(fmt.Sprintf("%s (%s:%d)", description, edit.File, edit.Line))
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// sanitized returns a copy of the pin in which text from manifests is safe to print. Each field is on one line, so that
// it cannot pose as a trailer, and has nothing that a forge would act on.
func (p Pin) sanitized() Pin {
	for _, field := range []*string{&p.Name, &p.Source, &p.File, &p.From, &p.To, &p.Policy, &p.Group, &p.Bundle} {
		*field = sanitize.Line(*field)
	}
	p.Clusters = lists.Map(p.Clusters, sanitize.Line)
	p.Applications = lists.Map(p.Applications, sanitize.Line)
	p.OtherCharts = lists.Map(p.OtherCharts, sanitize.Line)
	p.OtherImages = lists.Map(p.OtherImages, sanitize.Line)
	p.OtherFiles = lists.Map(p.OtherFiles, sanitize.Line)
	p.ValueEdits = nil // templates get them as lines, from describeValueEdits
	p.Remarks = lists.Map(p.Remarks, func(remark string) string {
		return sanitize.Line(text.Cut(remark, maxRemarkLength))
	})
	return p
}
