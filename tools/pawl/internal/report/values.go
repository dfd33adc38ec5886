package report

import (
	"bytes"
	"encoding/json"
	"errors"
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

// Values is the result of pawl values. Unless origins are asked for, its JSON is just the values, as Helm prints them.
type Values struct {
	withOrigins bool
	response    *pawlv1.GetValuesResponse
	asYAML      []byte
}

// Origin says where one value was set.
type Origin struct {
	// Path is written as for Helm's --set.
	Path string `json:"path"`
	Location
	// Within is the chart or repository that has the file. It is empty if that is the release's own repository.
	Within string `json:"within,omitempty"`
	Secret bool   `json:"secret,omitempty"`
}

func (o Origin) String() string {
	description := o.fileAndLine()
	if o.Within != "" {
		description += " in " + o.Within
	}
	if o.Secret {
		description += " (Secret)"
	}
	return text.Line(description)
}

// NewValues converts the scanner's response. If withOrigins is true, the result says where each value was set.
func NewValues(response *pawlv1.GetValuesResponse, withOrigins bool) (*Values, error) {
	asYAML, err := yaml.JSONToYAML(response.GetValues().GetJson())
	if err != nil {
		return nil, err
	}
	return &Values{withOrigins: withOrigins, response: response, asYAML: asYAML}, nil
}

// annotate returns the values as a YAML document in which each value has its origin as a comment, and the list of the
// origins. The document is nil if the values are empty or cannot be parsed.
func (v *Values) annotate() (*yamlv4.Node, []Origin) {
	origins := []Origin{}
	var document yamlv4.Node
	if err := yamlv4.Unmarshal(v.asYAML, &document); err != nil || len(document.Content) == 0 {
		return nil, origins
	}
	for _, valueOrigin := range v.response.GetValues().GetOrigins() {
		node, setPath := findNode(document.Content[0], valueOrigin.GetPath())
		origin := Origin{
			Path:     setPath,
			Location: newLocation(valueOrigin.GetLocation()),
			Within:   valueOrigin.GetWithin(),
			Secret:   valueOrigin.GetSecret(),
		}
		node.LineComment = origin.String()
		origins = append(origins, origin)
	}
	return &document, origins
}

// findNode follows keys and list indexes from root. It returns the node that it reaches, and the path written as for
// Helm's --set. A key that does not exist leaves it at the same node.
func findNode(root *yamlv4.Node, steps []string) (node *yamlv4.Node, setPath string) {
	node = root
	for _, step := range steps {
		index, err := strconv.Atoi(step)
		if node.Kind == yamlv4.SequenceNode && err == nil && index < len(node.Content) {
			node = node.Content[index]
			setPath += "[" + step + "]"
			continue
		}
		setPath += "." + strings.ReplaceAll(step, ".", `\.`)
		keysAndValues := node.Content
		for i := 0; i+1 < len(keysAndValues); i += 2 {
			if keysAndValues[i].Value == step {
				node = keysAndValues[i+1]
			}
		}
	}
	return node, strings.TrimPrefix(setPath, ".")
}

// problems returns a problem for each input of the values that could not be read.
func (v *Values) problems() []Problem {
	return lists.Map(v.response.GetValues().GetUnknown(), newProblem)
}

// valuesWithOrigins is the JSON form of Values when origins are asked for.
type valuesWithOrigins struct {
	Release  ReleaseRef      `json:"release"`
	Values   json.RawMessage `json:"values"`
	Origins  []Origin        `json:"origins"`
	Problems []Problem       `json:"problems"`
}

// MarshalJSON implements json.Marshaler.
func (v *Values) MarshalJSON() ([]byte, error) {
	asJSON := v.response.GetValues().GetJson()
	if !v.withOrigins {
		return asJSON, nil
	}
	_, origins := v.annotate()
	return json.Marshal(valuesWithOrigins{
		Release:  newReleaseRef(v.response.GetRelease()),
		Values:   asJSON,
		Origins:  origins,
		Problems: v.problems(),
	})
}

// Show implements ui.Result.
func (v *Values) Show(p *ui.Printer) {
	if v.withOrigins {
		p.YAML(v.annotatedYAML())
	} else {
		p.YAML(v.asYAML)
	}
}

// annotatedYAML returns the values with their origins as comments, or without comments if those cannot be added.
func (v *Values) annotatedYAML() []byte {
	document, _ := v.annotate()
	if document == nil {
		return v.asYAML
	}
	var annotated bytes.Buffer
	encoder := yamlv4.NewEncoder(&annotated)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(document); err != nil {
		return v.asYAML
	}
	if err := encoder.Close(); err != nil {
		return v.asYAML
	}
	return annotated.Bytes()
}

// Notes returns lines for standard error that say what is missing from the values. hasDefaults says whether the values
// include the chart's defaults.
func (v *Values) Notes(hasDefaults bool) []string {
	notes := lists.Map(v.problems(), Problem.describe)
	if files := v.response.GetValuesFiles(); len(files) > 0 && !hasDefaults {
		notes = append(notes, "note: valuesFiles become the chart's defaults, so only --all shows "+text.List(files, 5))
	}
	return lists.Map(notes, text.Line)
}

// Failure returns an error if Flux would be unable to compute the values.
func (v *Values) Failure() error {
	if slices.ContainsFunc(v.problems(), Problem.isError) {
		return errors.New("these values cannot be deployed; what could be read is shown")
	}
	return nil
}
