package config

// Bus is how separate services reach NATS.
type Bus struct {
	URL             string   `yaml:"url"`
	CredentialsFile string   `yaml:"credentialsFile"`
	Username        string   `yaml:"username"`
	Password        Secret   `yaml:"password"`
	CAFile          string   `yaml:"caFile"`
	CertFile        string   `yaml:"certFile"`
	KeyFile         string   `yaml:"keyFile"`
	Replicas        int      `yaml:"replicas"`
	LeaseTTL        Duration `yaml:"leaseTTL"`
}
