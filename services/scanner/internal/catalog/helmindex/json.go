package helmindex

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

// streamJSON reads an index in JSON, one entry at a time.
func streamJSON(stream io.Reader, wanted []string) (Charts, error) {
	// The decoder holds each value in memory whole, so the size of a value is limited.
	budget := &sizelimit.Budget{What: "one value in the index", Bytes: maxParsedBytes}
	decoder := json.NewDecoder(budget.Reader(stream))
	charts := Charts{}
	readChart := func(name string) error {
		budget.Reset()
		return forEachElement(decoder, '[', func() error {
			budget.Reset()
			return charts.readJSONEntry(decoder, name, slices.Contains(wanted, name))
		})
	}
	apiVersion := ""
	err := forEachMember(decoder, func(key string) error {
		switch key {
		case "apiVersion":
			return decoder.Decode(&apiVersion)
		case "entries":
			return forEachMember(decoder, readChart)
		default:
			return decoder.Decode(new(json.RawMessage))
		}
	})
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	_, isType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case isSyntax, isType:
		return nil, errUnusualLayout // The index may be YAML in flow style.
	case errors.Is(err, io.EOF):
		return nil, io.ErrUnexpectedEOF
	case err == nil && apiVersion == "":
		return nil, fmt.Errorf("%w: it has no apiVersion", errNotIndex)
	}
	return charts.sortVersions(), err
}

// readJSONEntry reads the next entry of the named chart, and adds it if the chart is wanted. Reading one entry at a
// time keeps a huge unwanted chart from taking memory.
func (c Charts) readJSONEntry(decoder *json.Decoder, name string, isWanted bool) error {
	var raw json.RawMessage
	if err := decoder.Decode(&raw); err != nil {
		return err
	}
	if !isWanted {
		return nil
	}
	var e *entry
	if json.Unmarshal(raw, &e) != nil {
		e = nil // add counts a nil entry as invalid.
	}
	return c.add(name, e)
}

// forEachMember calls visit with each key of the object that comes next. visit must read the key's value.
func forEachMember(decoder *json.Decoder, visit func(key string) error) error {
	return forEachElement(decoder, '{', func() error {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		return visit(key)
	})
}

// forEachElement calls next for each element of the object or array that comes next. It treats null as empty.
func forEachElement(decoder *json.Decoder, opening json.Delim, next func() error) error {
	token, err := decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return errUnusualLayout
	}
	for decoder.More() {
		if err := next(); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
