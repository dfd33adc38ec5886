package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// Key names a setting, as pawl.yaml spells it.
type Key string

// The settings that bear on chart updates.
const (
	KeyChart     Key = "chart"
	KeySkip      Key = "skip"
	KeyHold      Key = "hold"
	KeyAccept    Key = "accept"
	KeyWindow    Key = "window"
	KeyMinAge    Key = "minAge"
	KeyGroup     Key = "group"
	KeyPreflight Key = "preflight"
	KeyDelivery  Key = "delivery"
	KeyWaves     Key = "waves"
)

// Setting is one checked value and where it was written.
type Setting struct {
	Text   string
	Origin string
	// Range is set for KeyChart, and Skip for KeySkip.
	Range Range
	Skip  Skip
}

// Settings is the policy of one release.
type Settings map[Key]Setting

var choices = map[Key][]string{
	KeyPreflight: {"on", "strict", "warn", "off"},
	KeyDelivery:  {"commit", "pull-request", "cluster"},
}

// Set checks value and stores it under key.
func (s Settings) Set(key Key, value, origin string) error {
	setting := Setting{Text: text.Line(value), Origin: origin}
	var err error
	switch {
	case key == KeyChart:
		setting.Range, err = ParseRange(value)
	case key == KeySkip:
		setting.Skip, err = ParseSkip(value)
	case key == KeyAccept && setting.Text != "":
		if _, fault := ParseVersion(setting.Text); fault != nil {
			err = fmt.Errorf("%q is not a version; it takes exactly one", value)
		}
	case key == KeyHold && strings.EqualFold(value, "false"):
		err = errors.New(`it takes a reason, so "false" would hold too; remove it instead`)
	case choices[key] != nil && !slices.Contains(choices[key], value):
		err = fmt.Errorf("%q is not valid; %s", value, text.Suggest(value, choices[key]))
	}
	if err == nil {
		s[key] = setting
	}
	return err
}
