"""Learn an agent's state online by generate-and-test, in pure JAX.

These names are the public interface, with those of `jaxgt.plots`, which loads matplotlib.
"""

from jaxgt.agent import Agent, AgentState
from jaxgt.agent_params import AgentParams
from jaxgt.agent_types import AgentInfo, Features
from jaxgt.builder import StateBuilder
from jaxgt.checks import JaxgtError
from jaxgt.cpu import configure_cpu
from jaxgt.description import FeatureDescription, describe
from jaxgt.designed_agent import DesignedAgent
from jaxgt.forecast import Forecast, predict
from jaxgt.learners.annealed import Learner
from jaxgt.learners.tidbd import Tidbd
from jaxgt.linear_agent import LinearAgent
from jaxgt.nets.arithmetic import ArithmeticUnit
from jaxgt.nets.arithmetic_lstm import ArithmeticLstm
from jaxgt.nets.bptt import BpttAgent
from jaxgt.nets.capsules import CapsuleLayer
from jaxgt.nets.ccn import CcnAgent
from jaxgt.nets.dnc import Dnc
from jaxgt.nets.rtrl import RtrlAgent
from jaxgt.nets.rtu import RtuAgent
from jaxgt.problems.cartpole import CartPole
from jaxgt.problems.conditioning import TraceConditioning
from jaxgt.problems.ideal import IdealPredictor
from jaxgt.problems.mountaincar import MountainCar
from jaxgt.problems.patterning import NoisyPatterning, TracePatterning
from jaxgt.problems.recorded import RecordedLog
from jaxgt.problems.tmaze import TMaze
from jaxgt.programs.finding import find_program
from jaxgt.programs.machine import TapeMachine
from jaxgt.search.generator import Generator
from jaxgt.search.host import reset_rows
from jaxgt.search.tester import Tester
from jaxgt.study.grids import grid
from jaxgt.study.job import Job, Setting
from jaxgt.study.prediction import prediction_study
from jaxgt.study.result import Result
from jaxgt.study.states import load_state, save_state
from jaxgt.study.study import Study
from jaxgt.thesis.agent import ThesisAgent
from jaxgt.thesis.types import ThesisParams
from jaxgt.version import __version__

__all__ = [
    "Agent",
    "AgentInfo",
    "AgentParams",
    "AgentState",
    "ArithmeticLstm",
    "ArithmeticUnit",
    "BpttAgent",
    "CapsuleLayer",
    "CartPole",
    "CcnAgent",
    "DesignedAgent",
    "Dnc",
    "FeatureDescription",
    "Features",
    "Forecast",
    "Generator",
    "IdealPredictor",
    "JaxgtError",
    "Job",
    "Learner",
    "LinearAgent",
    "MountainCar",
    "NoisyPatterning",
    "RecordedLog",
    "Result",
    "RtrlAgent",
    "RtuAgent",
    "Setting",
    "StateBuilder",
    "Study",
    "TMaze",
    "TapeMachine",
    "Tester",
    "ThesisAgent",
    "ThesisParams",
    "Tidbd",
    "TraceConditioning",
    "TracePatterning",
    "__version__",
    "configure_cpu",
    "describe",
    "find_program",
    "grid",
    "load_state",
    "predict",
    "prediction_study",
    "reset_rows",
    "save_state",
]
