package helmindex

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

func streamJSON(stream io.Reader, wanted []string) (Charts, error) {
	// The decoder holds each value whole.
	value := &sizelimit.Budget{What: "one value in the index", Bytes: maxParsed}
	decoder := json.NewDecoder(value.Reader(stream))
	charts := Charts{}
	apiVersion := ""
	err := eachMember(decoder, func(key string) error {
		switch key {
		case "apiVersion":
			return decoder.Decode(&apiVersion)
		case "entries":
			return eachMember(decoder, func(name string) error {
				value.Reset()
				return within(decoder, '[', func() error {
					value.Reset()
					return charts.readJSON(decoder, name, slices.Contains(wanted, name))
				})
			})
		}
		return decoder.Decode(new(json.RawMessage))
	})
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	_, isType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case isSyntax, isType:
		return nil, errLayout // it may be YAML in flow style
	case errors.Is(err, io.EOF):
		return nil, io.ErrUnexpectedEOF
	case err == nil && apiVersion == "":
		return nil, fmt.Errorf("%w: it has no apiVersion", errNotIndex)
	}
	return charts.sorted(), err
}

// readJSON takes one entry, so that a huge unwanted chart costs no memory.
func (c Charts) readJSON(decoder *json.Decoder, name string, isWanted bool) error {
	var raw json.RawMessage
	if err := decoder.Decode(&raw); err != nil || !isWanted {
		return err
	}
	var e *entry
	if json.Unmarshal(raw, &e) != nil {
		e = nil
	}
	return c.add(name, e)
}

func eachMember(decoder *json.Decoder, visit func(key string) error) error {
	return within(decoder, '{', func() error {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		return visit(key)
	})
}

// within calls next for each element of the object or array that comes next. A null has none.
func within(decoder *json.Decoder, opening json.Delim, next func() error) error {
	token, err := decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return errLayout
	}
	for decoder.More() {
		if err := next(); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
