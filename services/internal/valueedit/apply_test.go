package valueedit

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

type edits = []*pawlv1.ValueEdit

// at reads a path such as "a.0.b", in which a number is an index.
func at(written string) Path {
	var path Path
	for key := range strings.SplitSeq(written, ".") {
		if index, err := strconv.Atoi(key); err == nil {
			path = append(path, Index(index))
		} else {
			path = append(path, Key(key))
		}
	}
	return path
}

func move(source, target string) *pawlv1.ValueEdit { return Move(at(source), at(target)) }

func convert(source, target string, conversion pawlv1.Conversion) *pawlv1.ValueEdit {
	edit := move(source, target)
	edit.Conversion = conversion
	return edit
}

func TestApply(t *testing.T) {
	const (
		invert     = pawlv1.Conversion_CONVERSION_INVERT
		registry   = pawlv1.Conversion_CONVERSION_REGISTRY
		repository = pawlv1.Conversion_CONVERSION_REPOSITORY
		toString   = pawlv1.Conversion_CONVERSION_TO_STRING
		fromString = pawlv1.Conversion_CONVERSION_FROM_STRING
	)
	for name, test := range map[string]struct {
		values string
		edits  edits
		// want is the values as JSON, or the error.
		want string
	}{
		"no values":    {``, edits{Set(at("a.b"), []byte(`1`))}, `{"a":{"b":1}}`},
		"rename":       {`{"a":{"b":1},"e":{}}`, edits{move("a.b", "c.d")}, `{"c":{"d":1},"e":{}}`},
		"below itself": {`{"a":true}`, edits{move("a", "a.enabled")}, `{"a":{"enabled":true}}`},
		"above itself": {`{"a":{"b":1}}`, edits{move("a.b", "a")}, `{"a":1}`},
		"into a list":  {`{"a":"x"}`, edits{move("a", "a.0.name")}, `{"a":[{"name":"x"}]}`},
		"swap":         {`{"a":1,"b":2}`, edits{move("a", "b"), move("b", "a")}, `{"a":2,"b":1}`},
		"null":         {`{"a":null}`, edits{move("a", "b")}, `{"b":null}`},
		"merge":        {`{"a":{"x":1},"b":{"y":2}}`, edits{move("a", "b")}, `{"b":{"x":1,"y":2}}`},
		"same value":   {`{"a":1,"b":1}`, edits{move("a", "b")}, `{"b":1}`},
		"delete all":   {`{"a":[{"b":1}]}`, edits{Delete(at("a.0.b"))}, `{}`},
		"delete items": {`{"a":[1,2,3]}`, edits{Delete(at("a.0")), Delete(at("a.1"))}, `{"a":[3]}`},
		"replace":      {`{"a":1}`, edits{Delete(at("a")), Set(at("a"), []byte(`2`))}, `{"a":2}`},
		"invert":       {`{"a":true}`, edits{convert("a", "b", invert)}, `{"b":false}`},
		"to string":    {`{"a":10000000}`, edits{convert("a", "a", toString)}, `{"a":"10000000"}`},
		"from string":  {`{"a":"true"}`, edits{convert("a", "a", fromString)}, `{"a":true}`},
		"beside": {
			`{"a":1,"z":1}`, KeepingSources(edits{move("a", "b"), Delete(at("z"))}), `{"a":1,"b":1,"z":1}`,
		},
		"missing":   {`{"a":1}`, edits{move("a.b", "c")}, `a.b is not set`},
		"taken":     {`{"a":{"x":1},"b":{"x":2}}`, edits{move("a", "b")}, `b.x has another value already`},
		"gap":       {`{"a":1}`, edits{move("a", "b.1")}, `b[1] lies outside its list`},
		"no switch": {`{"a":"on"}`, edits{convert("a", "b", invert)}, `a is neither true nor false`},
		"changed digits": {
			`{"a":"1.10"}`, edits{convert("a", "a", fromString)}, `a does not spell a number or a boolean`,
		},
		"no action": {`{}`, edits{{}}, `an edit has no action`},
		"split": {
			`{"r":"quay.example/x/y"}`,
			edits{convert("r", "host", registry), convert("r", "r", repository)},
			`{"host":"quay.example","r":"x/y"}`,
		},
		"beside and below itself": {
			`{"a":true}`, KeepingSources(edits{move("a", "a.on")}), `cannot write a.on: a has another value already`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			edited, err := ApplyJSON([]byte(test.values), test.edits)
			got := string(edited)
			if err != nil {
				got = err.Error()
			}
			if got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestApplyLeavesItsInputAlone(t *testing.T) {
	const written = `{"a":{"list":[1,2]},"b":{"x":1}}`
	var values map[string]any
	if err := json.Unmarshal([]byte(written), &values); err != nil {
		t.Fatal(err)
	}
	edited, err := Apply(values, KeepingSources(edits{move("a", "b"), Set(at("b.list.2"), []byte(`3`))}))
	if err != nil {
		t.Fatal(err)
	}
	if after, _ := json.Marshal(values); string(after) != written {
		t.Errorf("the input became %s", after)
	}
	if source, _ := Get(edited, at("a.list")); !reflect.DeepEqual(source, []any{1.0, 2.0}) {
		t.Errorf("writing to a copy made its source %v", source)
	}
}

func TestPath(t *testing.T) {
	path := Path{Key("a.b"), Index(0), Key("0")}
	if got := PathOf(path.Message()); !slices.Equal(got, path) {
		t.Errorf("the path came back from the bus as %v", got)
	}
	if got := path.String(); got != `a\.b[0].0` {
		t.Errorf("String() = %s", got)
	}
	if got := path.Keys(); !slices.Equal(got, []string{"a.b", "0", "0"}) {
		t.Errorf("Keys() = %v", got)
	}
	sibling := path[:1].Join(Key("0"))
	if !path.IsWithin(path) || !path.IsWithin(path[:1]) || path[:1].IsWithin(path) || path.IsWithin(sibling) {
		t.Error("IsWithin is wrong, or Join has changed the path that it started from")
	}
}
