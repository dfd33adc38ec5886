package config

import (
	"fmt"
	"os"
	"strings"
)

// Secret is a password, token or key. It is written in place, as {file: PATH} or as {env: NAME}.
type Secret struct {
	File string `yaml:"file"`
	Env  string `yaml:"env"`

	literal string
}

// Literal returns a secret that holds value.
func Literal(value string) Secret { return Secret{literal: value} }

// UnmarshalText reads a secret that is written in place.
func (s *Secret) UnmarshalText(written []byte) error {
	*s = Literal(string(written))
	return nil
}

// String returns a placeholder, so that printing a Secret by accident reveals nothing.
func (Secret) String() string { return "(secret)" }

// IsSet reports whether the secret was given in any form.
func (s Secret) IsSet() bool { return s != Secret{} }

// Read returns the secret's value. It reads the file or the variable at each call, so that secrets can be rotated.
func (s Secret) Read() (string, error) {
	switch {
	case s.File != "":
		content, err := os.ReadFile(s.File)
		if err != nil {
			return "", fmt.Errorf("reading a secret: %w", err)
		}
		return strings.TrimRight(string(content), "\r\n"), nil
	case s.Env != "":
		if value := os.Getenv(s.Env); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("reading a secret: the environment variable %s is not set", s.Env)
	}
	return s.literal, nil
}
