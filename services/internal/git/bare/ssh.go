package bare

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/pawl-dev/pawl/services/internal/config"
)

// sshAuth is a go-git AuthMethod that logs in with public keys. It always checks the server's host key, and no setting
// turns that check off.
type sshAuth struct {
	config ssh.ClientConfig
	// agentConn is the connection to ssh-agent, or nil if the agent is not used.
	agentConn net.Conn
}

func (*sshAuth) Name() string                               { return "ssh-public-keys" }
func (a *sshAuth) String() string                           { return a.Name() }
func (a *sshAuth) ClientConfig() (*ssh.ClientConfig, error) { return &a.config, nil }

func (a *sshAuth) closeAgent() {
	if a.agentConn != nil {
		_ = a.agentConn.Close()
	}
}

func newSSHAuth(endpoint *transport.Endpoint, credential config.Credential) (*sshAuth, error) {
	var knownHostsFiles []string
	if credential.KnownHostsFile != "" {
		knownHostsFiles = append(knownHostsFiles, credential.KnownHostsFile)
	}
	hosts, err := gitssh.NewKnownHostsDb(knownHostsFiles...)
	if err != nil {
		return nil, fmt.Errorf("no host keys to check the server against; "+
			"set knownHostsFile, or add it to ~/.ssh/known_hosts: %w", err)
	}
	auth := &sshAuth{}
	signers, err := auth.loadSigners(credential)
	if err != nil {
		auth.closeAgent()
		return nil, err
	}
	checkHostKey := hosts.HostKeyCallback()
	auth.config = ssh.ClientConfig{
		User: cmp.Or(endpoint.User, credential.Username, "git"),
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		// Without this the server may offer a type of key that known_hosts lacks.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(dialedAddress(endpoint)),
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			return explainHostKeyError(checkHostKey(host, remote, key), host, key)
		},
	}
	return auth, nil
}

// dialedAddress returns the address that go-git will connect to, after it has applied ~/.ssh/config.
func dialedAddress(endpoint *transport.Endpoint) string {
	host := endpoint.Host
	port := strconv.Itoa(cmp.Or(endpoint.Port, gitssh.DefaultPort))
	if hostname := gitssh.DefaultSSHConfig.Get(endpoint.Host, "Hostname"); hostname != "" {
		host = hostname
		port = cmp.Or(gitssh.DefaultSSHConfig.Get(endpoint.Host, "Port"), port)
	}
	return net.JoinHostPort(host, port)
}

func explainHostKeyError(err error, host string, key ssh.PublicKey) error {
	mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
	switch {
	case !ok:
		return err
	case len(mismatch.Want) == 0:
		return fmt.Errorf("the host key of %s (%s) is not in known_hosts", host, ssh.FingerprintSHA256(key))
	}
	return fmt.Errorf("the host key of %s (%s) differs from the one at %s:%d",
		host, ssh.FingerprintSHA256(key), mismatch.Want[0].Filename, mismatch.Want[0].Line)
}

// loadSigners returns the configured key. Without one, it returns the keys in ssh-agent and the default keys in ~/.ssh.
func (a *sshAuth) loadSigners(credential config.Credential) ([]ssh.Signer, error) {
	if credential.SSHKeyFile != "" {
		signer, err := readPrivateKey(credential.SSHKeyFile, credential.SSHKeyPassphrase)
		return []ssh.Signer{signer}, err
	}
	var signers []ssh.Signer
	agentSocket := &net.UnixAddr{Name: os.Getenv("SSH_AUTH_SOCK")}
	if conn, err := net.DialUnix("unix", nil, agentSocket); err == nil {
		a.agentConn = conn
		signers, _ = agent.NewClient(conn).Signers() // if the agent fails, a key file may still work
	}
	home, _ := os.UserHomeDir()
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if signer, err := readPrivateKey(filepath.Join(home, ".ssh", name), config.Secret{}); err == nil {
			signers = append(signers, signer)
		}
	}
	if len(signers) == 0 {
		return nil, errors.New("no SSH key: set sshKeyFile in a credentials entry, or load one into ssh-agent")
	}
	return signers, nil
}

func readPrivateKey(file string, passphraseSecret config.Secret) (ssh.Signer, error) {
	keyPEM, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the SSH key: %w", err)
	}
	passphrase, err := passphraseSecret.Read()
	if err != nil {
		return nil, err
	}
	var signer ssh.Signer
	if passphrase == "" {
		signer, err = ssh.ParsePrivateKey(keyPEM)
	} else {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(keyPEM, []byte(passphrase))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the SSH key %s: %w", file, err)
	}
	return signer, nil
}
