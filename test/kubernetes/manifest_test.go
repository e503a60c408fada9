// Package kubernetes checks the relay's manifest against the types of the Kubernetes API.
package kubernetes

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// dnsEndpoint has the fields of external-dns's resource that the manifest uses.
type dnsEndpoint struct {
	meta.TypeMeta   `json:",inline"`
	meta.ObjectMeta `json:"metadata"`

	Spec struct {
		Endpoints []struct {
			DNSName    string   `json:"dnsName"`
			RecordType string   `json:"recordType"`
			RecordTTL  int64    `json:"recordTTL"`
			Targets    []string `json:"targets"`
		} `json:"endpoints"`
	} `json:"spec"`
}

// decode is as strict as the API server: an unknown, repeated or wrongly cased field is an error.
func decode(document string, into any) ([]error, error) {
	text, err := yaml.YAMLToJSONStrict([]byte(document))
	if err != nil {
		return nil, err
	}
	return json.UnmarshalStrict(text, into)
}

func TestTheManifestFitsItsSchemaAndItself(t *testing.T) {
	var (
		set     apps.StatefulSet
		budget  policy.PodDisruptionBudget
		service core.Service
		records dnsEndpoint
	)
	unseen := map[string]any{
		"apps/v1 StatefulSet": &set, "policy/v1 PodDisruptionBudget": &budget, "v1 Service": &service, "externaldns.k8s.io/v1alpha1 DNSEndpoint": &records,
	}
	text, err := os.ReadFile("../../installers/relay/kubernetes.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var header meta.TypeMeta
		_, _ = decode(document, &header)
		kind := header.APIVersion + " " + header.Kind
		if misfits, err := decode(document, unseen[kind]); err != nil || misfits != nil {
			t.Fatal(kind, misfits, err)
		}
		delete(unseen, kind)
	}
	if len(unseen) > 0 {
		t.Fatal("it lacks", unseen)
	}

	pod := set.Spec.Template
	for _, selector := range []map[string]string{set.Spec.Selector.MatchLabels, budget.Spec.Selector.MatchLabels, service.Spec.Selector} {
		if fmt.Sprint(selector) != fmt.Sprint(pod.Labels) {
			t.Errorf("%v does not select the relays", selector)
		}
	}
	if set.Spec.ServiceName != service.Name || service.Spec.ClusterIP != core.ClusterIPNone || *pod.Spec.TerminationGracePeriodSeconds <= 10 {
		t.Error("the relays need their headless Service, and more than 10 s to drain")
	}
	name := service.Annotations["external-dns.kubernetes.io/hostname"]
	var targets []string
	for i := range *set.Spec.Replicas {
		targets = append(targets, fmt.Sprintf("0 10 %d %s-%d.%s.", pod.Spec.Containers[0].Ports[0].HostPort, set.Name, i, name))
	}
	if got := records.Spec.Endpoints[0]; got.DNSName != "_ghostlan._udp."+name || !slices.Equal(got.Targets, targets) {
		t.Errorf("the records are %+v, want %q", got, targets)
	}
}

func TestAMisspeltFieldIsCaught(t *testing.T) {
	if misfits, err := decode("spec: {clusterIp: None}", new(core.Service)); len(misfits) != 1 {
		t.Error(misfits, err)
	}
}
