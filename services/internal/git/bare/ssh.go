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

// sshAuth always checks the host's key; there is no setting that turns that off.
type sshAuth struct {
	config ssh.ClientConfig
	agent  net.Conn
}

func (*sshAuth) Name() string                               { return "ssh-public-keys" }
func (a *sshAuth) String() string                           { return a.Name() }
func (a *sshAuth) ClientConfig() (*ssh.ClientConfig, error) { return &a.config, nil }

func (a *sshAuth) release() {
	if a.agent != nil {
		_ = a.agent.Close()
	}
}

func newSSHAuth(endpoint *transport.Endpoint, credential config.Credential) (*sshAuth, error) {
	var files []string
	if credential.KnownHostsFile != "" {
		files = append(files, credential.KnownHostsFile)
	}
	hosts, err := gitssh.NewKnownHostsDb(files...)
	if err != nil {
		return nil, fmt.Errorf("no host keys to check the server against; set knownHostsFile, or add it to ~/.ssh/known_hosts: %w", err)
	}
	auth := &sshAuth{}
	signers, err := auth.signers(credential)
	if err != nil {
		auth.release()
		return nil, err
	}
	check := hosts.HostKeyCallback()
	auth.config = ssh.ClientConfig{
		User: cmp.Or(endpoint.User, credential.Username, "git"),
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		// Without this the server may offer a type of key that known_hosts lacks.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(dialedAddress(endpoint)),
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			return explainHostKey(check(host, remote, key), host, key)
		},
	}
	return auth, nil
}

// dialedAddress is where go-git will connect, which ~/.ssh/config may alter.
func dialedAddress(endpoint *transport.Endpoint) string {
	host := endpoint.Host
	port := strconv.Itoa(cmp.Or(endpoint.Port, gitssh.DefaultPort))
	if alias := gitssh.DefaultSSHConfig.Get(host, "Hostname"); alias != "" {
		host, port = alias, cmp.Or(gitssh.DefaultSSHConfig.Get(host, "Port"), port)
	}
	return net.JoinHostPort(host, port)
}

func explainHostKey(err error, host string, key ssh.PublicKey) error {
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

// signers returns the configured key, or else the agent's and the user's own.
func (a *sshAuth) signers(credential config.Credential) ([]ssh.Signer, error) {
	if credential.SSHKeyFile != "" {
		signer, err := readKey(credential.SSHKeyFile, credential.SSHKeyPassphrase)
		return []ssh.Signer{signer}, err
	}
	var signers []ssh.Signer
	if conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: os.Getenv("SSH_AUTH_SOCK")}); err == nil {
		a.agent = conn
		signers, _ = agent.NewClient(conn).Signers() // a key file may serve instead
	}
	home, _ := os.UserHomeDir()
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if signer, err := readKey(filepath.Join(home, ".ssh", name), config.Secret{}); err == nil {
			signers = append(signers, signer)
		}
	}
	if len(signers) == 0 {
		return nil, errors.New("no SSH key: set sshKeyFile in a credentials entry, or load one into ssh-agent")
	}
	return signers, nil
}

func readKey(file string, secret config.Secret) (ssh.Signer, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the SSH key: %w", err)
	}
	passphrase, err := secret.Read()
	if err != nil {
		return nil, err
	}
	var signer ssh.Signer
	if passphrase == "" {
		signer, err = ssh.ParsePrivateKey(pem)
	} else {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(passphrase))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the SSH key %s: %w", file, err)
	}
	return signer, nil
}
