package valueedit

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Convert returns what a value becomes when it is moved. An error completes a sentence that starts with the value's
// path, and never quotes the value.
func Convert(value any, conversion pawlv1.Conversion) (any, error) {
	switch conversion {
	case pawlv1.Conversion_CONVERSION_UNSPECIFIED:
		return value, nil
	case pawlv1.Conversion_CONVERSION_INVERT:
		isOn, isBoolean := value.(bool)
		if !isBoolean {
			return nil, errors.New("is neither true nor false")
		}
		return !isOn, nil
	case pawlv1.Conversion_CONVERSION_REGISTRY:
		registry, _, err := splitRepository(value)
		return registry, err
	case pawlv1.Conversion_CONVERSION_REPOSITORY:
		_, repository, err := splitRepository(value)
		return repository, err
	case pawlv1.Conversion_CONVERSION_TO_STRING:
		return toString(value)
	case pawlv1.Conversion_CONVERSION_FROM_STRING:
		return fromString(value)
	default:
		return nil, errors.New("has a conversion that Pawl does not know")
	}
}

func splitRepository(value any) (registry, repository string, _ error) {
	written, _ := value.(string)
	registry, repository, _ = strings.Cut(written, "/")
	if registry == "" || repository == "" {
		return "", "", errors.New("is not a registry and a repository with a slash between them")
	}
	return registry, repository, nil
}

func toString(value any) (any, error) {
	switch value := value.(type) {
	case bool:
		return strconv.FormatBool(value), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case json.Number:
		return value.String(), nil
	default:
		return nil, errors.New("is neither a number nor a boolean")
	}
}

// fromString takes only text that toString gives back, so that "1.10" does not become the number 1.1.
func fromString(value any) (any, error) {
	written, _ := value.(string)
	var spelled any
	_ = json.Unmarshal([]byte(written), &spelled) // Text that is no JSON leaves nil, which toString refuses.
	if again, err := toString(spelled); err != nil || again != written {
		return nil, errors.New("does not spell a number or a boolean")
	}
	return spelled, nil
}
