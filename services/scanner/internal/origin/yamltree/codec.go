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
	"unicode"

	yamlv4 "go.yaml.in/yaml/v4"
	"sigs.k8s.io/yaml"
)

// Scalar returns the JSON value that Kubernetes gets for a YAML scalar with the given tag, such as "!!int".
func Scalar(tag, text string) *Node {
	switch tag {
	case "!!null":
		return &Node{Kind: Null, Value: "null"}
	case "!!bool":
		return &Node{Kind: Bool, Value: strconv.FormatBool(strings.EqualFold(text, "true"))}
	case "!!timestamp":
		// Kustomize parses an unquoted date as a time, so the cluster gets the date in RFC 3339 format.
		var moment time.Time
		if yamlv4.Unmarshal([]byte(text), &moment) == nil {
			return NewString(moment.Format(time.RFC3339Nano))
		}
	case "!!int", "!!float":
		digits := strings.ReplaceAll(text, "_", "")
		if whole, err := strconv.ParseInt(digits, 0, 64); err == nil {
			return &Node{Kind: Number, Value: strconv.FormatInt(whole, 10)}
		}
		number, err := strconv.ParseFloat(digits, 64)
		if err == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			encoded, _ := json.Marshal(number) // It cannot fail, as the number is finite.
			return &Node{Kind: Number, Value: string(encoded)}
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

// FromJSON reads the first JSON value in text. Numbers keep their written form.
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
		if token == '{' {
			return decodeMap(decoder)
		}
		return decodeList(decoder)
	case string:
		return NewString(token), nil
	case json.Number:
		return &Node{Kind: Number, Value: token.String()}, nil
	case bool:
		return &Node{Kind: Bool, Value: strconv.FormatBool(token)}, nil
	}
	return &Node{Kind: Null, Value: "null"}, nil
}

// decodeMap reads the rest of an object whose opening brace has been read.
func decodeMap(decoder *json.Decoder) (*Node, error) {
	mapping := NewMap()
	for decoder.More() {
		key, err := decode(decoder)
		if err != nil {
			return nil, err
		}
		value, err := decode(decoder)
		if err != nil {
			return nil, err
		}
		mapping.Fields[key.Value] = value
	}
	_, err := decoder.Token() // The closing brace.
	return mapping, err
}

// decodeList reads the rest of an array whose opening bracket has been read.
func decodeList(decoder *json.Decoder) (*Node, error) {
	list := &Node{Kind: List}
	for decoder.More() {
		item, err := decode(decoder)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, item)
	}
	_, err := decoder.Token() // The closing bracket.
	return list, err
}

// JSON encodes the node with sorted keys. The result is also valid YAML with the same meaning.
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
			out = AppendQuoted(out, key)
			out = append(out, ':')
			out = n.Fields[key].appendJSON(out)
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

// AppendQuoted appends s as a quoted string that means the same in JSON and in YAML.
func AppendQuoted(out []byte, s string) []byte {
	out = append(out, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case NeedsEscape(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, string(r)...)
		}
	}
	return append(out, '"')
}

// NeedsEscape reports whether a YAML parser would refuse or alter a character in a quoted string.
func NeedsEscape(r rune) bool {
	switch r {
	case '\u2028', '\u2029', '\ufeff', '\ufffe', '\uffff':
		return true
	default:
		return unicode.IsControl(r)
	}
}
