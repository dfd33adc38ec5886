package config

// Bus configures the connection to NATS for services that run as separate processes.
type Bus struct {
	URL             string `yaml:"url"`
	CredentialsFile string `yaml:"credentialsFile"`
	Username        string `yaml:"username"`
	Password        Secret `yaml:"password"`
	CAFile          string `yaml:"caFile"`
	CertFile        string `yaml:"certFile"`
	KeyFile         string `yaml:"keyFile"`
	// Replicas is how many copies of each stream and bucket JetStream keeps.
	Replicas int `yaml:"replicas"`
	// LeaseTTL is how long a dead process keeps its leases.
	LeaseTTL Duration `yaml:"leaseTTL"`
}
