package yamltree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	yamlv4 "go.yaml.in/yaml/v4"
	"sigs.k8s.io/yaml"
)

// Scalar returns what Kubernetes gets for a YAML scalar with that tag.
func Scalar(tag, text string) *Node {
	switch tag {
	case "!!null":
		return &Node{Kind: Null, Value: "null"}
	case "!!bool":
		return &Node{Kind: Bool, Value: strconv.FormatBool(strings.EqualFold(text, "true"))}
	case "!!timestamp":
		// Kustomize passes a bare date through a time, and the cluster gets that one's spelling.
		var moment time.Time
		if yamlv4.Unmarshal([]byte(text), &moment) == nil {
			return NewString(moment.Format(time.RFC3339Nano))
		}
	case "!!int", "!!float":
		digits := strings.ReplaceAll(text, "_", "")
		if whole, err := strconv.ParseInt(digits, 0, 64); err == nil {
			return &Node{Kind: Number, Value: strconv.FormatInt(whole, 10)}
		}
		if number, err := strconv.ParseFloat(digits, 64); err == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			spelled, _ := json.Marshal(number) // it is finite
			return &Node{Kind: Number, Value: string(spelled)}
		}
	}
	return NewString(text)
}

// FromYAML reads the first document as Kubernetes and Helm do, by the rules of YAML 1.1.
// Its errors may quote the text.
func FromYAML(text []byte) (*Node, error) {
	converted, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return FromJSON(converted)
}

// FromJSON reads one value.
func FromJSON(text []byte) (*Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decode(decoder)
}

func decode(decoder *json.Decoder) (*Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Delim:
		return decodeChildren(decoder, token == '{')
	case string:
		return NewString(token), nil
	case json.Number:
		return &Node{Kind: Number, Value: token.String()}, nil
	case bool:
		return &Node{Kind: Bool, Value: strconv.FormatBool(token)}, nil
	}
	return &Node{Kind: Null, Value: "null"}, nil
}

func decodeChildren(decoder *json.Decoder, isMap bool) (*Node, error) {
	n := &Node{Kind: List}
	if isMap {
		n = NewMap()
	}
	for decoder.More() {
		first, err := decode(decoder)
		if err != nil {
			return nil, err
		}
		if !isMap {
			n.Items = append(n.Items, first)
		} else if n.Fields[first.Value], err = decode(decoder); err != nil {
			return nil, err
		}
	}
	_, err := decoder.Token()
	return n, err
}

// JSON spells the node with sorted keys, in a way that YAML parsers read too.
func (n *Node) JSON() []byte { return n.appendJSON(nil) }

func (n *Node) appendJSON(out []byte) []byte {
	switch {
	case n == nil || n.Kind == Null:
		return append(out, "null"...)
	case n.Kind == String:
		return AppendQuoted(out, n.Value)
	case n.Kind == Map:
		out = append(out, '{')
		for i, key := range n.Keys() {
			if i > 0 {
				out = append(out, ',')
			}
			out = n.Fields[key].appendJSON(append(AppendQuoted(out, key), ':'))
		}
		return append(out, '}')
	case n.Kind == List:
		out = append(out, '[')
		for i, item := range n.Items {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.appendJSON(out)
		}
		return append(out, ']')
	}
	return append(out, n.Value...)
}

// AppendQuoted appends a string that means the same in JSON and in YAML.
func AppendQuoted(out []byte, s string) []byte {
	out = append(out, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r < ' ' || r >= 0x7f && r <= 0x9f || r == '\u2028' || r == '\u2029' || r == '\ufeff' || r == '\ufffe' || r == '\uffff':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, string(r)...)
		}
	}
	return append(out, '"')
}
