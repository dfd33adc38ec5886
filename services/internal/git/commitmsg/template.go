// Package commitmsg writes Pawl's commit messages, and reads their trailers back.
package commitmsg

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

const defaultTemplate = `{{if .Rollback}}Roll back{{else}}Update{{end}} {{.Name}} {{if .Group}}group{{else}}{{.Kind}}{{if gt (len (or .Charts .Images)) 1}}s{{end}}{{end}} to {{.To}}
{{- if and .Charts .Images (not .Group)}}, with {{if gt (len .Images) 1}}its images{{else}}its image{{end}}{{end}}

{{range .Pins}}- {{if or (gt (len $.Charts) 1) (gt (len $.Images) 1) (and $.Charts $.Images)}}{{.Name}}{{range .OtherCharts}}, {{.}}{{end}}{{range .OtherImages}}, {{.}}{{end}} {{end}}
{{- .From}} -> {{.Target}} in {{join .Clusters ", "}} ({{.File}}:{{.Line}}), policy {{.Policy}}
{{end}}
Source: {{join .Sources ", "}}
Preflight: {{.Preflight}}
{{range .Remarks}}- {{.}}
{{end}}`

const maxRemarks = 10

// Template turns a commit's pins into its message.
type Template struct{ parsed *template.Template }

// templateData is what a template sees. Its field names are documented.
type templateData struct {
	Kind, Name, Group, To, Preflight                           string
	Charts, Images, From, Clusters, Policies, Sources, Remarks []string
	Pins                                                       []Pin
	Rollback                                                   bool
}

// NewTemplate checks a template by trying it; "" gives the default.
func NewTemplate(source string) (*Template, error) {
	parsed, err := template.New("commit").Funcs(template.FuncMap{"join": strings.Join}).Parse(cmp.Or(source, defaultTemplate))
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

// Write returns the message for a commit. The trailers follow whatever the template gives.
func (t *Template) Write(trailers Trailers) (string, error) {
	first := trailers.Leading()[0]
	data := templateData{Kind: first.Kind, Name: sanitize.Line(trailers.Name()), Group: sanitize.Line(first.Group), To: sanitize.Line(trailers.To()), Preflight: trailers.Preflight(), Charts: lists.Map(trailers.Charts(), sanitize.Line)}
	data.Images = lists.Map(trailers.Images(), sanitize.Line)
	data.Rollback = first.Rollback
	for _, pin := range trailers.Pins {
		pin = pin.printable()
		data.Pins = append(data.Pins, pin)
		data.From = append(data.From, pin.From)
		data.Clusters = append(data.Clusters, pin.Clusters...)
		data.Policies = append(data.Policies, pin.Policy)
		data.Sources = append(data.Sources, pin.Source)
		data.Remarks = append(data.Remarks, pin.Remarks...)
	}
	for _, list := range []*[]string{&data.From, &data.Clusters, &data.Policies, &data.Sources, &data.Remarks} {
		*list = lists.Set(*list)
	}
	data.Remarks = data.Remarks[:min(len(data.Remarks), maxRemarks)]
	var body strings.Builder
	if err := t.parsed.Execute(&body, data); err != nil {
		return "", err
	}
	prose := strings.TrimSpace(body.String())
	if prose == "" {
		return "", errors.New("template: commit: it gives an empty message")
	}
	block, err := trailers.format()
	if err != nil {
		return "", fmt.Errorf("writing trailers: %w", err)
	}
	return prose + "\n\n" + block, nil
}

// printable keeps text from manifests on one line, so that it cannot pose as a trailer, and keeps a forge from obeying it.
func (p Pin) printable() Pin {
	for _, field := range []*string{&p.Name, &p.Source, &p.File, &p.From, &p.To, &p.Policy, &p.Group} {
		*field = sanitize.Line(*field)
	}
	p.Clusters, p.OtherCharts = lists.Map(p.Clusters, sanitize.Line), lists.Map(p.OtherCharts, sanitize.Line)
	p.OtherFiles, p.OtherImages = lists.Map(p.OtherFiles, sanitize.Line), lists.Map(p.OtherImages, sanitize.Line)
	p.Remarks = lists.Map(p.Remarks, func(remark string) string { return sanitize.Line(text.Cut(remark, 400)) })
	return p
}
