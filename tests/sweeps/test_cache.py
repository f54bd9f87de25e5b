"""Where the commands keep what they compile."""

import jax
import pytest

from jaxgt.cli.cache import use_compilation_cache


@pytest.fixture
def settings(monkeypatch, tmp_path):
    """JAX's own, as a dict that nothing else reads."""
    values = {"jax_enable_compilation_cache": True, "jax_compilation_cache_dir": None}
    monkeypatch.setattr(type(jax.config), "values", values)
    monkeypatch.setattr(jax.config, "update", values.__setitem__)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return values


def test_by_default_it_is_the_users_alone(settings, tmp_path):
    use_compilation_cache()
    assert settings["jax_compilation_cache_dir"] == str(tmp_path / "jaxgt")
    assert (tmp_path / "jaxgt").stat().st_mode & 0o077 == 0


def test_jaxs_own_settings_win(settings, tmp_path):
    settings["jax_enable_compilation_cache"] = False
    use_compilation_cache()
    assert settings["jax_compilation_cache_dir"] is None
    settings.update(jax_enable_compilation_cache=True, jax_compilation_cache_dir=f"{tmp_path}/own")
    use_compilation_cache()
    assert settings["jax_compilation_cache_dir"] == f"{tmp_path}/own"
    assert not (tmp_path / "jaxgt").exists()


def test_a_command_goes_on_without_one(settings, tmp_path):
    (tmp_path / "jaxgt").touch()
    use_compilation_cache()
    assert settings["jax_compilation_cache_dir"] is None
