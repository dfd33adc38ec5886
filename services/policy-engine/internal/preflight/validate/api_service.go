package validate

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// apiService is apiregistration.k8s.io/v1's APIService, which is not in k8s.io/api.
type apiService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              apiServiceSpec `json:"spec"`
	Status            any            `json:"status"`
}

type apiServiceSpec struct {
	Service               *serviceReference `json:"service"`
	Group                 string            `json:"group"`
	Version               string            `json:"version"`
	InsecureSkipTLSVerify bool              `json:"insecureSkipTLSVerify"`
	CABundle              []byte            `json:"caBundle"`
	GroupPriorityMinimum  int32             `json:"groupPriorityMinimum"`
	VersionPriority       int32             `json:"versionPriority"`
}

type serviceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Port      *int32 `json:"port"`
}

func checkAPIService(root place, api *apiService) {
	at := root.child("spec")
	spec := &api.Spec
	if api.Name != spec.Version+"."+spec.Group {
		root.child("metadata", "name").refuseValue(api.Name, "must be spec.version, a dot and spec.group")
	}
	dnsName.optional(at.child("group"), spec.Group)
	letterLabel.required(at.child("version"), spec.Version)
	between(at.child("groupPriorityMinimum"), &spec.GroupPriorityMinimum, 1, 20000)
	between(at.child("versionPriority"), &spec.VersionPriority, 1, 1000)
	hasBundle := len(spec.CABundle) > 0
	if spec.Service == nil {
		at.child("service").refuseIf(hasBundle || spec.InsecureSkipTLSVerify, "is required with settings for TLS")
		return
	}
	at.child("service", "namespace").require(spec.Service.Namespace != "")
	at.child("service", "name").require(spec.Service.Name != "")
	between(at.child("service", "port"), spec.Service.Port, 1, maxPort)
	at.child("insecureSkipTLSVerify").refuseIf(hasBundle && spec.InsecureSkipTLSVerify, "cannot be true with caBundle")
}
