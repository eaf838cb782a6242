//! The one table of what a key can do. The keys, the hint line, help, the palette and the manual are all made from it.

/// Where the keys go.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Context {
    /// Outside any text field.
    Browsing,
    Field,
    Editor,
}

pub struct Spec {
    pub action: Action,
    /// In settings.
    pub name: &'static str,
    pub group: &'static str,
    /// In a text field, a key that types a character always does.
    pub contexts: &'static [Context],
    pub keys: &'static str,
    /// For the hint line.
    pub label: &'static str,
    pub meaning: &'static str,
}

const ANYWHERE: &[Context] = &[Context::Browsing, Context::Field, Context::Editor];
const NOT_EDITOR: &[Context] = &[Context::Browsing, Context::Field];
const NOT_FIELD: &[Context] = &[Context::Browsing, Context::Editor];
const BROWSING: &[Context] = &[Context::Browsing];
const FIELD: &[Context] = &[Context::Field];
const EDITOR: &[Context] = &[Context::Editor];

macro_rules! actions {
    ($($group:literal { $($action:ident $name:literal $contexts:ident $keys:literal $label:literal $meaning:literal)* })*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Action { $($($action,)*)* }

        pub const TABLE: &[Spec] = &[$($(Spec {
            action: Action::$action, name: $name, group: $group, contexts: $contexts, keys: $keys, label: $label, meaning: $meaning,
        },)*)*];
    };
}

actions! {
    "Getting around" {
        Agents "agents" BROWSING "1" "agents" "Go to the Agents pane"
        Skills "skills" BROWSING "2" "skills" "Go to the Skills pane"
        Prompts "prompts" BROWSING "3" "prompts" "Go to the Prompts pane"
        Tests "tests" BROWSING "4" "tests" "Go to the Tests pane"
        Runs "runs" BROWSING "5" "runs" "Go to the Runs pane"
        Next "next" ANYWHERE "tab" "focus" "Go to the next column or panel; in a text field, take the completion"
        Previous "previous" NOT_EDITOR "shift+tab" "previous" "Go to the previous column or panel"
        Left "left" BROWSING "left" "left" "Go one column to the left"
        Right "right" BROWSING "right" "right" "Go one column to the right"
        NextTab "next-tab" BROWSING "]" "next tab" "Show the next tab"
        PreviousTab "previous-tab" BROWSING "[" "previous tab" "Show the previous tab"
        Down "down" ANYWHERE "down j" "down" "Move down; in the composer, to a later message"
        Up "up" ANYWHERE "up k" "up" "Move up; in the composer, to an earlier message"
        PageDown "page-down" ANYWHERE "pagedown" "page down" "Move down a page"
        PageUp "page-up" ANYWHERE "pageup" "page up" "Move up a page"
        Top "top" BROWSING "g home" "top" "Go to the start"
        Bottom "bottom" BROWSING "G end" "bottom" "Go to the end, and follow new text"
        Open "open" ANYWHERE "enter" "run" "Run or open the selection; in a text field, send"
        Back "back" ANYWHERE "esc" "back" "Leave a text field and keep its draft; close; go back"
        Find "find" NOT_FIELD "/ ctrl+f" "find" "Filter a pane, or search the text; in the editor, `:12` goes to a line"
        Write "write" BROWSING "i" "write" "Write a message to the panel, or try a call or a request"
        Links "links" BROWSING "l" "links" "Open a file or definition that the page names"
        Shadowed "shadowed" BROWSING "." "shadowed" "Show or hide the files that others shadow"
        Body "request-body" BROWSING "b" "request body" "Show or hide the exact request in the Prompt tab"
    }
    "Running" {
        Newline "newline" FIELD "alt+enter ctrl+j" "new line" "Break the line in the composer"
        UndoTyping "undo-typing" FIELD "alt+z" "undo" "Undo typing in the composer"
        Fresh "new-conversation" BROWSING "C" "new conversation" "Start a new conversation"
        Zoom "zoom" BROWSING "z" "zoom" "Give the panel or the tab the whole screen"
        Unfold "unfold" BROWSING "space" "unfold" "Show or fold the panel's thinking and long results"
        Cancel "cancel" BROWSING "x" "cancel" "Cancel the panel's session and its descendants"
        Copy "copy" BROWSING "c" "copy" "Copy the panel's answer, or the page"
        Handoff "handoff" BROWSING "h" "hand off" "Take one of the agent's handoffs"
        Rerun "run-again" BROWSING "R" "run again" "Run again on the current definition, and compare"
        UndoTurn "undo-turn" BROWSING "u" "undo" "Show a turn's changes to files, and undo them"
        Keep "save-scenario" BROWSING "S" "save as test" "Save the run as a scenario"
        Test "test" BROWSING "t" "test" "Run the selection's scenarios; in the Tests pane, all"
        Delete "delete-run" BROWSING "D" "delete" "Delete the selected run"
        Model "model" BROWSING "m" "model" "Pick a model"
        Servers "mcp-servers" BROWSING "M" "servers" "Show the MCP servers, their tools and their logs"
        Tour "tour" NOT_EDITOR "ctrl+t" "tour" "Take the tour, with a scripted model"
    }
    "Approvals" {
        Allow "allow" NOT_EDITOR "y ctrl+y" "allow" "Allow the request once, or answer the question"
        Grant "grant" BROWSING "a" "this conversation" "Allow the card's pattern for this conversation"
        GrantAlways "grant-always" BROWSING "A" "always" "Allow the card's pattern for this agent in this project"
        Deny "deny" NOT_EDITOR "n ctrl+n" "deny" "Deny the request"
        DenyWithNote "deny-with-note" BROWSING "r" "deny with a note" "Deny the request, and tell the model why"
        Skip "skip" BROWSING "s" "skip" "Skip to the next request"
        CardDown "card-down" ANYWHERE "J alt+j" "scroll" "Scroll the card down"
        CardUp "card-up" ANYWHERE "K alt+k" "scroll" "Scroll the card up"
        ViewCard "view-request" BROWSING "v" "view" "Read the whole request"
        Trust "trust" BROWSING "U" "trust" "List what is off for want of trust, and trust it"
    }
    "Authoring" {
        Edit "edit" BROWSING "e" "edit" "Edit the file here"
        EditOutside "edit-outside" BROWSING "E" "$EDITOR" "Edit the file in $VISUAL or $EDITOR"
        New "new" BROWSING "N" "new" "Make an agent or a skill from a template"
        Override "override" BROWSING "o" "override" "Copy the definition to the project or your own folder"
        Fix "fix" NOT_FIELD "f ctrl+g" "fix" "Apply the file's safe fixes"
        Problems "problems" BROWSING "p" "problems" "List all problems"
        Scan "scan" BROWSING "F" "scan" "Scan the project for definitions outside the usual folders"
        Save "save" EDITOR "ctrl+s" "save" "Save the file in the editor"
        Undo "undo" EDITOR "ctrl+z" "undo" "Undo typing in the editor"
        Redo "redo" EDITOR "ctrl+y ctrl+r" "redo" "Redo typing in the editor"
        Complete "complete" EDITOR "ctrl+space" "complete" "Offer keys, tools, agents or files in the editor"
    }
    "The workbench" {
        Palette "commands" ANYWHERE "ctrl+p" "commands" "Find any command by name"
        Help "help" ANYWHERE "? f1" "help" "Show these keys"
        Theme "theme" BROWSING "T" "theme" "Pick a theme"
        Suspend "suspend" NOT_EDITOR "ctrl+z" "suspend" "Go back to the shell until `fg`"
        Interrupt "interrupt" ANYWHERE "ctrl+c" "cancel" "Cancel the turn, and pressed again quit; in the editor, copy the selection"
        Quit "quit" ANYWHERE "q ctrl+q" "quit" "Quit, asking first if anything runs or is unsaved"
    }
}

impl Action {
    pub fn spec(self) -> &'static Spec {
        &TABLE[self as usize]
    }

    pub fn answers(self) -> bool {
        matches!(
            self,
            Self::Allow
                | Self::Grant
                | Self::GrantAlways
                | Self::Deny
                | Self::DenyWithNote
                | Self::Skip
        )
    }
}
