package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/weburl"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/cloudlogin"
)

// indexCredential prefers the service configuration to Helm's repositories file.
func (f *Fetcher) indexCredential(home *url.URL) (config.Credential, error) {
	credential := f.config.CredentialFor(home)
	if credential.HasLogin() {
		return credential, nil
	}
	helm, err := helmCredential(home)
	credential.Username = helm.Username
	credential.Password = helm.Password
	credential.CAFile = cmp.Or(credential.CAFile, helm.CAFile)
	if credential.CertFile == "" {
		credential.CertFile = helm.CertFile
		credential.KeyFile = helm.KeyFile
	}
	return credential, err
}

// helmCredential returns what "helm repo add" stored for that repository.
func helmCredential(home *url.URL) (config.Credential, error) {
	path := helmRepositoriesFile()
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) && os.Getenv("HELM_REPOSITORY_CONFIG") == "" {
		return config.Credential{}, nil
	}
	if err != nil {
		return config.Credential{}, fmt.Errorf("reading Helm's repositories: %w", err)
	}
	file, fault := yamldoc.Parse(content)
	if fault != nil {
		return config.Credential{}, fmt.Errorf("%s:%d: %s", path, fault.Line, fault.Message)
	}
	if len(file.Documents) == 0 || yamldoc.Get(file.Documents[0], "repositories") == nil {
		return config.Credential{}, nil
	}
	for _, entry := range yamldoc.Get(file.Documents[0], "repositories").Content {
		if base, err := weburl.Parse(yamldoc.Text(entry, "url")); err == nil && weburl.Under(home, base) && weburl.Under(base, home) {
			return config.Credential{
				Username: yamldoc.Text(entry, "username"), Password: config.Literal(yamldoc.Text(entry, "password")),
				CAFile: yamldoc.Text(entry, "caFile"), CertFile: yamldoc.Text(entry, "certFile"), KeyFile: yamldoc.Text(entry, "keyFile"),
			}, nil
		}
	}
	return config.Credential{}, nil
}

func helmRepositoriesFile() string {
	home, _ := os.UserHomeDir()
	base := filepath.Join(home, ".config")
	switch runtime.GOOS {
	case "darwin":
		base = filepath.Join(home, "Library", "Preferences")
	case "windows":
		base = os.Getenv("APPDATA")
	}
	dir := cmp.Or(os.Getenv("HELM_CONFIG_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), base), "helm"))
	return cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), filepath.Join(dir, "repositories.yaml"))
}

// login prefers the service configuration to Docker's and its credential helpers, and those to an identity in the environment.
func (r *registry) login(ctx context.Context) (*authn.AuthConfig, error) {
	configured := r.credential
	host := strings.ToLower(r.base.Host)
	if configured.HasLogin() {
		password, passwordErr := configured.Password.Read()
		token, tokenErr := configured.Token.Read()
		return &authn.AuthConfig{Username: configured.Username, Password: password, RegistryToken: token}, errors.Join(passwordErr, tokenErr)
	}
	isTLS := r.base.Scheme == "https"
	if configured.Identity != "" && isTLS {
		return r.fetcher.clouds.Login(ctx, host)
	}
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, r.repository)
	switch {
	case (err != nil || authenticator == authn.Anonymous) && isTLS && cloudlogin.IsOffered(host):
		return r.fetcher.clouds.Login(ctx, host)
	case err != nil:
		return nil, fmt.Errorf("reading Docker's credentials: %w", err)
	}
	return authn.Authorization(ctx, authenticator)
}
