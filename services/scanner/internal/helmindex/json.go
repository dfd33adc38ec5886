package helmindex

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

func streamJSON(stream io.Reader, wanted []string) (Charts, error) {
	decoder := json.NewDecoder(stream)
	charts, apiVersion := Charts{}, ""
	err := eachMember(decoder, func(key string) error {
		switch key {
		case "apiVersion":
			return decoder.Decode(&apiVersion)
		case "entries":
			return eachMember(decoder, func(name string) error {
				parsed, err := readJSONChart(decoder, slices.Contains(wanted, name))
				if parsed != nil {
					charts[name] = catalog(name, parsed)
				}
				return err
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
	return charts, err
}

// readJSONChart takes one entry at a time, so that a huge unwanted chart costs no memory.
func readJSONChart(decoder *json.Decoder, wanted bool) ([]*entry, error) {
	var parsed []*entry
	err := within(decoder, '[', func() error {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil || !wanted {
			return err
		}
		var e *entry
		if json.Unmarshal(raw, &e) != nil {
			e = nil
		}
		parsed = append(parsed, e)
		return nil
	})
	return parsed, err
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
