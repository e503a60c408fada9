package fault

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Text is prose that may refer to actions and settings, as ⟦name⟧ or ⟦name value⟧.
// Words.Say turns it into what a player reads.
type Text string

var (
	reference = regexp.MustCompile(`⟦[^⟧]*⟧`)
	unmark    = strings.NewReplacer("⟦", "[", "⟧", "]")
)

// Plain makes Text that refers to nothing, whoever wrote it.
func Plain(text string) Text { return Text(unmark.Replace(text)) }

// Textf is Sprintf for a constant format. Only an argument that is a Text or an Action can refer to anything.
func Textf(format string, args ...any) Text {
	if false {
		_ = fmt.Sprintf(format, args...) // has go vet check the callers
	}
	wrapped := slices.Clone(args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Text:
		case Action:
			wrapped[i] = arg.With("")
		default:
			wrapped[i] = foreign{arg}
		}
	}
	return Text(fmt.Sprintf(format, wrapped...))
}

type foreign struct{ value any }

func (f foreign) Format(out fmt.State, verb rune) {
	_, _ = unmark.WriteString(out, fmt.Sprintf(fmt.FormatString(out, verb), f.value))
}

// With refers to an action whose wording takes a value.
func (a Action) With(value string) Text {
	if value != "" {
		value = " " + value
	}
	return "⟦" + Plain(string(a)+value) + "⟧"
}

// Setting refers to a setting by its key, as a thing to give: a flag, or a field.
func Setting(key string) Text { return setting.With(key) }

// Set refers to a setting with a value.
func Set[T any](key string, value T) Text { return Setting(fmt.Sprintf("%s %v", key, value)) }

// Key refers to a setting as part of a profile.
func Key(key string) Text { return profileKey.With(key) }

// Step is a reference in a Text. For a setting, it has a Key and no Action.
type Step struct {
	Action     Action
	Key, Value string
}

// Steps returns what the text refers to, for a front end that can carry it out.
func (t Text) Steps() (steps []Step) {
	for _, match := range reference.FindAllString(string(t), -1) {
		switch action, value := split(match); action {
		case setting, profileKey:
			key, value, _ := strings.Cut(value, " ")
			steps = append(steps, Step{Key: key, Value: value})
		default:
			steps = append(steps, Step{Action: action, Value: value})
		}
	}
	return steps
}

func split(match string) (Action, string) {
	name, value, _ := strings.Cut(strings.Trim(match, "⟦⟧"), " ")
	return Action(name), value
}

// Words is how a front end spells references. What it leaves out stays as in the terminal.
type Words struct {
	// In an action's wording, VALUE stands for its value.
	Actions map[Action]string
	// Setting gets an empty value where only the setting is meant.
	Setting func(key, value string) string
}

// Say words a text.
func (w Words) Say(text Text) string {
	return reference.ReplaceAllStringFunc(string(text), func(match string) string {
		action, value := split(match)
		if action == setting || action == profileKey {
			key, value, _ := strings.Cut(value, " ")
			switch {
			case w.Setting != nil:
				return w.Setting(key, value)
			case action == setting:
				return flag(key, value)
			}
			return key
		}
		wording, known := w.Actions[action]
		if !known {
			wording = Terminal.Actions[action]
		}
		return strings.ReplaceAll(wording, "VALUE", value)
	})
}

// Sayf words the Text that Textf makes.
func (w Words) Sayf(format string, args ...any) string { return w.Say(Textf(format, args...)) }
