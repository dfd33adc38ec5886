package config

import "time"

// Network governs every outgoing HTTP request.
type Network struct {
	// Timeout is how long a server may stay silent.
	Timeout           Duration `yaml:"timeout"`
	RequestsPerSecond int      `yaml:"requestsPerSecond"`
	CAFile            string   `yaml:"caFile"`
	Proxy             Secret   `yaml:"proxy"`
	NoProxy           []string `yaml:"noProxy"`
}

// GitTimeout is longer, because a git server says nothing while it packs objects or runs hooks.
func (n Network) GitTimeout() time.Duration { return 3 * n.Timeout.Std() }
