"""Chooses the variables that records keep, and keeps secrets out of them and out of quoted lines.

People send results to vendors. benchmarks/app/recorded_environment.cpp does the same for gpupath-bench.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

WITHHELD = "(withheld)"
#: The variables of the libraries that move data.
SETTING_PREFIXES = (
    *("UCX_", "UCC_", "HCOLL_", "SHARP_", "FI_", "PSM2_", "PSM3_", "MLX5_", "NCCL_", "OFI_NCCL_", "NVSHMEM_"),
    *("OMPI_MCA_", "MPICH_", "MPIR_CVAR_", "MV2_", "MVP_", "I_MPI_", "CUDA_", "CUFILE_", "GDRCOPY_", "GPUPATH_"),
)
_JOB = re.compile(r"SLURM_(JOB_(ID|NODELIST|NUM_NODES|PARTITION)|STEP_ID)")
# Launchers hand their ranks a job key or their own address under the last three.
_SECRET_WORD = re.compile(r"TOKEN|KEY|SECRET|PASS|PWD|CRED|AUTH|COOKIE|WEBHOOK|^(PW|PAT|JWT|PRECONDITION|UUID|URI\d*)$")
# InfiniBand's partition and memory keys, flow control's credits, and the like.
_HARMLESS_WORD = re.compile(r"[PRLMQ]KEYS?|KEYVALS?|CREDITS?|BYPASS|PASSIVE|PASSTHROUGH")
_MEMORY_KEY = re.compile(r"_(MR|PROV)_KEY")

_WORD = re.compile(r"[A-Za-z0-9_-]+")
_ADDRESS = re.compile(r"(?<!\S)\S*[@?]\S*")
# After one of these, NAME=value sets a variable, whose name need not show that it is a secret.
_SETS_VARIABLES = re.compile(r"export|declare|env|-x|--export|--env|-e|.*env_list.*")
_TAKES_SECRET = re.compile(r"sshpass|Bearer|setenv|-g?env|curl|wget|mysql|ipmitool|smbclient|redis-cli")
_LABELS_SECRET = re.compile(r"(password|passwd|passphrase|token|secret|authorization|api.?key)$", re.IGNORECASE)
# A shell's trace may stand behind a launcher's label.
_SHELL_LINE = re.compile(r"(^|[\s:\]])\+{1,9} |^\s*[A-Z][A-Z0-9_]{2,}=")
_PIPED_SECRET = re.compile(r"\b(echo|printf) [^|]{1,4096}(?=\|.{0,4096}(sudo|passwd|login|kinit|stdin))")
_NAMED_SECRET = re.compile(r"\b(token|password|passwd|secret) \S*\d\S*", re.IGNORECASE)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = re.split(r"[_-]", _MEMORY_KEY.sub("", name.upper()))
    return any(_SECRET_WORD.search(word) and not _HARMLESS_WORD.fullmatch(word) for word in words)


def _is_chosen(name: str) -> bool:
    return name.startswith(SETTING_PREFIXES) or bool(_JOB.fullmatch(name))


def _precedes_secret(word: str, following: str, *, sets_variables: bool) -> bool:
    if following.startswith("="):
        return is_secret_name(word) or (sets_variables and not word.startswith("-") and not _is_chosen(word))
    if following.lstrip("\"'").startswith(":"):
        return bool(_LABELS_SECRET.search(word))
    # In a sentence such as "Host key verification failed", no secret follows the word.
    is_name = word.startswith("-") or ("_" in word and word.isupper())
    if word == "login" and sets_variables:
        return following[:1].isspace()
    return following[:1].isspace() and bool(_TAKES_SECRET.fullmatch(word) or (is_name and is_secret_name(word)))


def _without_login(address: re.Match[str]) -> str:
    """As in https://user:password@host/path?signature=x. In UCC's allreduce:@1 there is no password."""
    word = address[0]
    login, _, host = word.rpartition("@")
    if "://" in login:
        word = f"{login.partition('://')[0]}://{WITHHELD}@{host}"
    elif any(":" in part and not part.endswith(":") for part in login.split("@")):
        word = f"{WITHHELD}@{host}"
    place, mark, _ = word.partition("?")
    return f"{place}?{WITHHELD}" if mark and "://" in place else word


def _redact_line(line: str, *, sets_variables: bool = False) -> str:
    """Quoting makes a secret's end uncertain, so the rest of its line goes with it."""
    sets_variables = sets_variables or bool(_SHELL_LINE.search(line))
    line = _NAMED_SECRET.sub(rf"\1 {WITHHELD}", _PIPED_SECRET.sub(rf"\1 {WITHHELD} ", line))
    for word in _WORD.finditer(line):
        if _precedes_secret(word[0], line[word.end() : word.end() + 3], sets_variables=sets_variables):
            line = line[: word.end()] + ("=" if line[word.end()] == "=" else " ") + WITHHELD
            break
        sets_variables = sets_variables or bool(_SETS_VARIABLES.fullmatch(word[0]))
    return _ADDRESS.sub(_without_login, line)


def redact(text: str) -> str:
    """For a command, or for lines that another program printed."""
    return "\n".join(map(_redact_line, text.split("\n")))


@lru_cache(maxsize=4096)
def shown_value(name: str, value: str) -> str:
    if is_secret_name(name):
        return WITHHELD
    if "env_list" in name.lower():
        return ";".join(_redact_line(entry, sets_variables=True) for entry in value.split(";"))
    return _redact_line(value)


def without_secrets(environment: Mapping[str, object]) -> dict[str, str]:
    return {name: shown_value(name, str(value)) for name, value in environment.items() if not is_secret_name(name)}


def chosen_environment(environment: Mapping[str, object]) -> dict[str, str]:
    """What a record keeps of an environment."""
    return without_secrets({name: environment[name] for name in sorted(environment) if _is_chosen(name)})
