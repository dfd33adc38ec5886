package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	yamlv4 "go.yaml.in/yaml/v4"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Values is the result of pawl values. Without origins its JSON is the values alone, as Helm's is.
type Values struct {
	withOrigins bool
	response    *pawlv1.GetValuesResponse
	yaml        []byte
}

// Origin is where one value was set.
type Origin struct {
	// Path is spelled as for Helm's --set.
	Path string `json:"path"`
	Location
	// Within is the chart or repository that the file is in, unless that is the release's own.
	Within string `json:"within,omitempty"`
	Secret bool   `json:"secret,omitempty"`
}

func (o Origin) String() string {
	where := o.where()
	if o.Within != "" {
		where += " in " + o.Within
	}
	if o.Secret {
		where += " (Secret)"
	}
	return text.Line(where)
}

// NewValues reads a response.
func NewValues(response *pawlv1.GetValuesResponse, withOrigins bool) (*Values, error) {
	spelled, err := yaml.JSONToYAML(response.GetValues().GetJson())
	return &Values{withOrigins: withOrigins, response: response, yaml: spelled}, err
}

// annotate returns the values with each origin as a comment, and the origins.
func (v *Values) annotate() (*yamlv4.Node, []Origin) {
	var document yamlv4.Node
	if yamlv4.Unmarshal(v.yaml, &document) != nil || len(document.Content) == 0 {
		return nil, []Origin{}
	}
	return &document, lists.Map(v.response.GetValues().GetOrigins(), func(o *pawlv1.ValueOrigin) Origin {
		node := document.Content[0]
		path := ""
		for _, step := range o.GetPath() {
			if index, err := strconv.Atoi(step); node.Kind == yamlv4.SequenceNode && err == nil && index < len(node.Content) {
				node = node.Content[index]
				path = path + "[" + step + "]"
				continue
			}
			path += "." + strings.ReplaceAll(step, ".", `\.`)
			for i, entries := 0, node.Content; i+1 < len(entries); i += 2 {
				if entries[i].Value == step {
					node = entries[i+1]
				}
			}
		}
		origin := Origin{Path: strings.TrimPrefix(path, "."), Location: location(o.GetLocation()), Within: o.GetWithin(), Secret: o.GetSecret()}
		node.LineComment = origin.String()
		return origin
	})
}

// MarshalJSON implements json.Marshaler.
func (v *Values) MarshalJSON() ([]byte, error) {
	if !v.withOrigins {
		return v.response.GetValues().GetJson(), nil
	}
	_, origins := v.annotate()
	r := v.response.GetRelease()
	return json.Marshal(struct {
		Release  ReleaseRef      `json:"release"`
		Values   json.RawMessage `json:"values"`
		Origins  []Origin        `json:"origins"`
		Problems []Problem       `json:"problems"`
	}{releaseRef(r), v.response.GetValues().GetJson(), origins, lists.Map(v.response.GetValues().GetUnknown(), newProblem)})
}

// Show implements ui.Result.
func (v *Values) Show(p *ui.Printer) {
	spelled := v.yaml
	if document, _ := v.annotate(); v.withOrigins && document != nil {
		var annotated bytes.Buffer
		encoder := yamlv4.NewEncoder(&annotated)
		encoder.SetIndent(2)
		encoder.CompactSeqIndent()
		if errors.Join(encoder.Encode(document), encoder.Close()) == nil {
			spelled = annotated.Bytes()
		}
	}
	p.YAML(spelled)
}

// Notes returns the lines for standard error, which say what the values lack.
func (v *Values) Notes(hasDefaults bool) []string {
	notes := lists.Map(v.response.GetValues().GetUnknown(), func(p *pawlv1.Problem) string {
		return text.Line(fmt.Sprintf("%s: %s: %s", location(p.GetLocation()).where(), text.Word(p.GetSeverity(), "SEVERITY_"), p.GetMessage()))
	})
	if files := v.response.GetValuesFiles(); len(files) > 0 && !hasDefaults {
		notes = append(notes, text.Line("note: valuesFiles become the chart's defaults, so only --all shows "+text.List(files, 5)))
	}
	return notes
}

// Failure says so if Flux could not work the values out, or is nil.
func (v *Values) Failure() error {
	if slices.ContainsFunc(v.response.GetValues().GetUnknown(), func(p *pawlv1.Problem) bool { return p.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR }) {
		return errors.New("Flux would fail on these values; what could be read is shown") //nolint:staticcheck // a name
	}
	return nil
}
