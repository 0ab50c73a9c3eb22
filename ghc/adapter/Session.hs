-- | GHC's modes that generate code, run on its API with the caller's hooks.
module Session (runSession) where

import Control.Monad (unless, when)
import Control.Monad.IO.Class (liftIO)
import Data.List (isPrefixOf, partition)
import Data.Maybe (catMaybes, isJust)
import GHC
import GHC.Driver.Backpack (doBackpack)
import GHC.Driver.Hooks (Hooks)
import GHC.Driver.Phases
import GHC.Driver.Pipeline (compileFile, oneShot)
import GHC.Driver.Session
import GHC.Driver.Types (HscEnv (hsc_dflags), handleFlagWarnings)
import GHC.HandleEncoding (configureHandleEncoding)
import GHC.Types.Unique.Supply (initUniqSupply)
import GHC.Utils.Misc (doesDirNameExist, looksLikeModuleName)
import Outputs (linkAtomically)
import System.Environment (getArgs)
import System.Exit (die, exitFailure)
import System.FilePath (hasExtension, normalise)
import System.IO
import System.Posix.Process (executeFile)

type Source = (FilePath, Maybe Phase)

-- | The program's arguments are the path of the real ghc, its library directory, one mode flag and GHC's other arguments.
-- @finish@ runs before the session's temporary files are removed.
runSession :: Hooks -> IO () -> IO ()
runSession sessionHooks finish = do
  mapM_ (`hSetBuffering` LineBuffering) [stdout, stderr]
  configureHandleEncoding
  arguments <- getArgs
  case arguments of
    ghc : libdir : mode : rest ->
      defaultErrorHandler defaultFatalMessager defaultFlushOut $
        runGhc (Just libdir) $ do
          runMode sessionHooks mode rest (executeFile ghc False (mode : rest) Nothing)
          liftIO finish
    _ -> die "this program is for cmmc-ghc to run"

-- | @delegateToGhc@ passes an invalid command line to the real ghc, which prints its own error message.
runMode :: Hooks -> String -> [String] -> IO () -> Ghc ()
runMode sessionHooks mode arguments delegateToGhc = do
  defaults <- getSessionDynFlags
  let managed = mode `elem` ["--make", "--backpack"]
      initial = defaults {ghcMode = if managed then CompManager else OneShot, verbosity = 1, hooks = sessionHooks}
      implied = ["-no-link" | mode == "-c"]
  (flags, rest, warnings) <-
    parseDynamicFlags initial (map (mkGeneralLocated "on the commandline") (implied ++ arguments))
  let (sources, objects) = partitionInputs Nothing (map (normaliseInputPath . unLoc) rest)
      links = mode /= "-S" && not (isNoLink (ghcLink flags))
      hasMultipleSources = length sources > 1
  directoriesExist <- liftIO (and <$> mapM doesDirNameExist (catMaybes [outputFile flags, outputHi flags]))
  let usageErrors =
        [ any (("-" `isPrefixOf`) . fst) sources,
          null sources && (null objects || not links),
          isJust (outputHi flags) && (mode == "--make" || hasMultipleSources),
          mode == "-S" && (isNoLink (ghcLink flags) || hasMultipleSources && isJust (outputFile flags)),
          not directoriesExist
        ]
  liftIO $ when (or usageErrors) delegateToGhc
  prettyPrintGhcErrors flags $
    handleSourceError (\sourceError -> printException sourceError >> liftIO exitFailure) $ do
      liftIO $ handleFlagWarnings flags warnings
      liftIO $ unless (links || null objects) $
        hPutStrLn stderr ("Warning: not linking, so ignoring " ++ unwords objects)
      _ <- setSessionDynFlags (addLinkerInputs objects flags)
      liftIO $ initUniqSupply (initialUnique flags) (uniqueIncrement flags)
      environment <- getSession
      case mode of
        "--backpack" -> doBackpack (map fst sources)
        "--make" | any isHaskellishTarget sources -> runMake sources
        _ -> liftIO $ do
          compiled <- mapM (compileFile environment (if mode == "-S" then As False else StopLn)) sources
          when links $ linkAtomically (addLinkerInputs compiled (hsc_dflags environment)) $ \staged ->
            oneShot environment {hsc_dflags = staged} StopLn []

runMake :: [Source] -> Ghc ()
runMake sources = do
  let (haskell, others) = partition isHaskellishTarget sources
  environment <- getSession
  objects <- liftIO (mapM (compileFile environment StopLn) others)
  _ <- getSessionDynFlags >>= setSessionDynFlags . addLinkerInputs objects
  mapM (uncurry guessTarget) haskell >>= setTargets
  outcome <- load LoadAllTargets
  when (failed outcome) (liftIO exitFailure)

addLinkerInputs :: [FilePath] -> DynFlags -> DynFlags
addLinkerInputs objects flags = flags {ldInputs = map (FileOption "") objects ++ ldInputs flags}

-- | Normalises a path, unless that would make it look like a flag.
normaliseInputPath :: FilePath -> FilePath
normaliseInputPath path
  | "-" `isPrefixOf` normalised && not ("-" `isPrefixOf` path) = "./" ++ normalised
  | otherwise = normalised
  where
    normalised = normalise path

-- | Separates sources from the linker's inputs, given the phase that the last -x has set.
partitionInputs :: Maybe Phase -> [String] -> ([Source], [FilePath])
partitionInputs _ [] = mempty
partitionInputs _ ("-x" : suffix : rest) =
  partitionInputs (if suffix == "none" then Nothing else Just (startPhase suffix)) rest
partitionInputs forced (path : rest) =
  (if isSource then ([(path, forced)], []) else ([], [path])) <> partitionInputs forced rest
  where
    isSource = maybe looksLikeSource (not . isStopLn) forced
    looksLikeSource = or [isSourceFilename path, looksLikeModuleName path, "-" `isPrefixOf` path, not (hasExtension path)]
