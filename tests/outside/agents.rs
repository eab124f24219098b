//! How each real agent is run without a network, against a model on loopback.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::model::{Call, model};
use crate::support::{User, run, succeeded};
use crate::tool;

pub struct Agent {
    /// As `memctl setup` names it.
    pub name: &'static str,
    pub program: &'static str,
    /// Its tool that runs a command, and that tool's argument.
    pub shell: (&'static str, &'static str),
    /// What it calls memd's `search_memory`.
    pub search: &'static str,
    /// The arguments that go on with its latest conversation.
    resume: &'static [&'static str],
    /// Points it at the model's address, and gives the arguments that go before the prompt.
    prepare: fn(&User, &mut Command, &str),
}

pub const CLAUDE_CODE: Agent = Agent {
    name: "claude-code",
    program: "claude",
    search: "mcp__memd__search_memory",
    shell: ("Bash", "command"),
    resume: &["--continue"],
    prepare: |_, command, url| {
        command.envs(claude_variables(url)).args(["--allowedTools=Bash,mcp__memd", "-p"]);
    },
};

pub const CODEX: Agent = Agent {
    name: "codex",
    program: "codex",
    search: "mcp__memd.search_memory",
    shell: ("exec_command", "cmd"),
    resume: &["resume", "--last"],
    prepare: |_, command, url| {
        let provider = format!(
            r#"model_providers.mock={{name="mock",base_url="{url}/v1",env_key="MOCK_KEY"}}"#
        );
        command.env("MOCK_KEY", "made-up").arg("exec");
        command.args(["--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"]);
        for setting in [&provider, "model_provider=mock", "model=mock"].iter().chain(&CODEX_OFFLINE)
        {
            command.args(["-c", setting]);
        }
    },
};

pub const CODEX_OFFLINE: [&str; 4] = [
    "analytics.enabled=false",
    "features.plugins=false",
    "features.apps=false",
    "check_for_update_on_startup=false",
];

pub const GEMINI: Agent = Agent {
    name: "gemini",
    program: "gemini",
    search: "mcp_memd_search_memory",
    shell: ("run_shell_command", "command"),
    resume: &["--resume=latest"],
    prepare: |user, command, url| {
        keep_gemini_offline(user);
        command.envs([
            ("GEMINI_API_KEY", "made-up"),
            ("GOOGLE_GEMINI_BASE_URL", url),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
        ]);
        command.args(["--allowed-tools=run_shell_command", "-m", "gemini-2.5-flash"]);
    },
};

const OPENCODE: Agent = Agent {
    name: "opencode",
    program: "opencode",
    search: "memd_search_memory",
    shell: ("bash", "command"),
    resume: &["--continue"],
    prepare: |_, command, url| {
        let options = json!({"baseURL": format!("{url}/v1"), "apiKey": "made-up"});
        let provider =
            json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}});
        command.env(
            "OPENCODE_CONFIG_CONTENT",
            json!({"model": "mock/m", "provider": {"mock": provider}}).to_string(),
        );
        command.envs(opencode_variables()).arg("run");
    },
};

const PI: Agent = Agent {
    name: "pi",
    program: "pi",
    search: "mcp__memd__search_memory",
    shell: ("bash", "command"),
    resume: &["--continue"],
    prepare: |user, command, url| {
        let provider = json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "made-up", "models": [{"id": "m"}]});
        user.write(
            "home/.pi/agent/models.json",
            json!({"providers": {"mock": provider}}).to_string(),
        );
        command
            .envs([("PI_OFFLINE", "1"), ("PI_TELEMETRY", "0")])
            .args(["--model", "mock/m", "-p"]);
    },
};

pub const AGENTS: [Agent; 5] = [CLAUDE_CODE, CODEX, GEMINI, OPENCODE, PI];

pub fn keep_gemini_offline(user: &User) {
    let file = user.home().join(".gemini/settings.json");
    let mut settings: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    settings["security"] = json!({"auth": {"selectedType": "gemini-api-key"}});
    settings["privacy"] = json!({"usageStatisticsEnabled": false});
    settings["general"] = json!({"enableAutoUpdate": false, "enableAutoUpdateNotification": false});
    fs::write(file, settings.to_string()).unwrap();
}

pub fn claude_variables(url: &str) -> [(&str, &str); 5] {
    [
        ("ANTHROPIC_BASE_URL", url),
        ("ANTHROPIC_API_KEY", "made-up"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("DISABLE_TELEMETRY", "1"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ]
}

pub fn opencode_variables() -> [(&'static str, &'static str); 6] {
    [
        ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
        ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
        ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
        ("OPENCODE_DISABLE_SHARE", "1"),
        // It tries to install a package as it starts.
        ("npm_config_offline", "true"),
    ]
}

/// Someone who has every agent, and has run `memctl setup`.
pub fn set_up(user: User) -> User {
    AGENTS.iter().for_each(|agent| agent.install(&user));
    user.ok(&["setup"]);
    user
}

impl Agent {
    /// Puts the agent, and what it runs on, on the user's `PATH`.
    pub fn install(&self, user: &User) {
        let program = tool(&format!("{0}/node_modules/.bin/{0}", self.program));
        let bash = crate::support::on_path("bash").unwrap();
        for (name, path) in
            [(self.program, program), ("node", tool("node/bin/node")), ("bash", bash)]
        {
            let link = user.tools().join(name);
            if !link.exists() {
                std::os::unix::fs::symlink(path, link).unwrap();
            }
        }
    }

    /// Holds a new conversation in which the model makes these calls, and returns its last request with tools.
    pub fn converse(&self, user: &User, project: &Path, prompt: &str, calls: Vec<Call>) -> String {
        self.run(user, project, &[prompt], calls)
    }

    pub fn go_on(&self, user: &User, project: &Path, prompt: &str) -> String {
        self.run(user, project, &[self.resume, &[prompt]].concat(), Vec::new())
    }

    fn run(&self, user: &User, project: &Path, arguments: &[&str], calls: Vec<Call>) -> String {
        let reply = format!("Noted by {}.", self.name);
        let (model, mut command) =
            (model(calls, move |_| reply.clone()), user.command(user.tools().join(self.program)));
        (self.prepare)(user, &mut command, &model.url);
        succeeded(run(command.current_dir(project).env("PWD", project).args(arguments), b""));
        let mut requests = model.asked().into_iter().map(|asked| asked.body);
        requests.rfind(|body| body.contains("\"tools\":[{")).expect("the agent asked the model")
    }
}
