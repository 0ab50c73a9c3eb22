{-# LANGUAGE GADTs, LambdaCase #-}

-- | Replaces GHC's code generators, and the assembler phase that follows them, with cmmc.
module Hooks (newCmmcHooks) where

import Buffer
import Channel
import Control.Exception (throwIO)
import Control.Monad (unless, when)
import Control.Monad.IO.Class (liftIO)
import Data.IORef
import Data.List (isPrefixOf)
import qualified Data.Map.Strict as Map
import Data.Maybe (mapMaybe)
import Encode
import Fingerprint
import GHC.Builtin.PrimOps (PrimOp (PrefetchByteArrayOp3, VecBroadcastOp), PrimOpVecCat (IntVec))
import GHC.Cmm (CmmGroupSRTs, RawCmmGroup, Width (W8))
import GHC.Cmm.Info (cmmToRawCmm)
import GHC.Data.Bag (emptyBag)
import GHC.Data.Stream (Stream)
import qualified GHC.Data.Stream as Stream
import GHC.Driver.Hooks
import GHC.Driver.Main (hscCompileCoreExpr')
import GHC.Driver.Phases (HscSource (HsSrcFile), Phase (..), eqPhase)
import GHC.Driver.Pipeline
import GHC.Driver.Pipeline.Monad (PipelineOutput (SpecificFile))
import GHC.Driver.Session
import GHC.Driver.Types
import GHC.Runtime.Loader (getHValueSafely)
import GHC.Settings (ToolSettings (toolSettings_pgm_P))
import GHC.Stg.Syntax
import qualified GHC.StgToCmm as StgToCmm
import GHC.SysTools.FileCleanup (TempFileLifetime (TFL_GhcSession), newTempName, withTempDirectory)
import GHC.Types.Basic (SuccessFlag (..))
import GHC.Unit.Module (ModLocation (ml_obj_file), Module, moduleNameString)
import GHC.Utils.Error (DumpFormat (FormatCMM), compilationProgressMsg, dumpIfSet_dyn)
import GHC.Utils.Outputable (ppr)
import Outputs
import System.Directory (copyFile, createDirectoryIfMissing, getModificationTime)
import System.FilePath (takeBaseName, takeDirectory, (</>))

newCmmcHooks :: Channel -> IO Hooks
newCmmcHooks channel = createHooks channel <$> newIORef Map.empty

createHooks :: Channel -> PendingObjects -> Hooks
createHooks channel pendingObjects =
  emptyHooks
    { runPhaseHook = Just (runCmmcPhase channel pendingObjects),
      stgToCmmHook = Just $ \flags home types centres bindings ->
        -- GHC allows SIMD primops only for LLVM. Otherwise its Cmm for the native generator is at least as good.
        let target = if any usesVectorPrimOps bindings then HscLlvm else HscAsm
         in StgToCmm.codeGen flags {hscTarget = target, binBlobThreshold = 0} home types centres bindings,
      -- Only these three hooks read objects. See Note [Asynchronous objects].
      hscCompileCoreExprHook = Just $ \session sourceSpan expr ->
        requireSuccess (awaitAll channel) >> hscCompileCoreExpr' session sourceSpan expr,
      getValueSafelyHook = Just $ \session name ty ->
        requireSuccess (awaitAll channel)
          >> getHValueSafely session {hsc_dflags = removeHooks (hsc_dflags session)} name ty,
      linkHook = Just $ \kind flags shouldLink home -> do
        complete <- awaitAll channel
        if complete
          then traverse refreshLinkableTime home >>= linkIfNeeded kind (removeHooks flags) shouldLink
          else pure Failed
    }
  where
    removeHooks flags = flags {hooks = emptyHooks}

{- Note [Asynchronous objects]
Under --make, GHC continues with the next module while cmmc compiles. GHC requires the object to exist meanwhile, so the
adapter creates an empty placeholder dated 1970: older than any source, and so stale to every later build if this one is
killed. cmmc replaces the placeholder atomically. -}

{- Note [Two objects for one module]
With -dynamic-too GHC generates the static object and then the dynamic one, but a later build checks only the static
one. So that object is staged in a temporary file, and cmmc installs it after the dynamic one is complete. -}

-- | The temporary and the final path of each staged static object, by the input file of its pipeline.
type PendingObjects = IORef (Map.Map FilePath (FilePath, FilePath))

-- | GHC's 'link', with an atomic output. GHC would check and print the temporary path, so both happen here.
linkIfNeeded :: GhcLink -> DynFlags -> Bool -> HomePackageTable -> IO SuccessFlag
linkIfNeeded kind flags shouldLink home
  | not shouldLink || kind `elem` [NoLink, LinkInMemory] = link kind flags shouldLink home
  | otherwise = do
    let modules = eltsHpt home
        isArchive = kind == LinkStaticLib
        units = concatMap (map fst . dep_pkgs . mi_deps . hm_iface) modules
        silence staged = if verbosity staged == 1 then staged {verbosity = 0} else staged
    needed <- linkingNeeded flags isArchive (mapMaybe hm_linkable modules) units
    if needed || gopt Opt_ForceRecomp flags
      then do
        compilationProgressMsg flags ("Linking " ++ exeFileName isArchive flags ++ " ...")
        linkAtomically flags $ \staged -> link kind (silence staged) shouldLink home
      else link kind flags shouldLink home

-- | GHC decides whether to link from the modification times that it recorded, which were those of the placeholders.
refreshLinkableTime :: HomeModInfo -> IO HomeModInfo
refreshLinkableTime info = case hm_linkable info of
  Just linkable@LM {linkableUnlinked = [DotO path]} -> do
    time <- getModificationTime path
    pure info {hm_linkable = Just linkable {linkableTime = time}}
  _ -> pure info

-- | Fails without a message, since cmmc has printed its own.
requireSuccess :: IO Bool -> IO ()
requireSuccess awaitResult = awaitResult >>= \succeeded -> unless succeeded (throwIO (mkSrcErr emptyBag))

runCmmcPhase :: Channel -> PendingObjects -> PhasePlus -> FilePath -> DynFlags -> CompPipeline (PhasePlus, FilePath)
runCmmcPhase channel pendingObjects step input flags = case step of
  RealPhase (Cpp _) -> runPhase step input flagsWithMacro
  RealPhase CmmCpp -> runPhase step input flagsWithMacro
  RealPhase (HsPp HsSrcFile) -> do
    next@(_, preprocessed) <- runPhase step input flags
    next <$ recompileIfStale preprocessed
  HscOut flavour name status@HscRecomp {} -> do
    -- GHC writes the new interface before the new object exists. Remove the old object, which would seem to match it.
    object <- ml_obj_file <$> getLocation flavour name
    stop <- stop_phase <$> getPipeEnv
    when (stop `eqPhase` StopLn) $
      liftIO $ mapM_ removeRegularFile (object : [dynamicOutputFile flags object | gopt Opt_BuildDynamicToo flags])
    withResource withBuffer $ \cmm -> do
      let interceptingHooks = (hooks flags) {cmmToRawCmmHook = Just (interceptRawCmm cmm), runPhaseHook = Just runStubPhase}
          native = flags {hscTarget = HscAsm, hooks = interceptingHooks}
      setDynFlags native
      fingerprinted <- addFingerprint name status
      (_, assembly) <- runPhase (HscOut flavour name fingerprinted) input native
      setDynFlags flags
      generateOutput channel pendingObjects flags (moduleNameString name) "" cmm assembly
  RealPhase Cmm -> do
    name <- takeBaseName . src_filename <$> getPipeEnv
    assembly <- phaseOutputFilename (As False)
    withResource withBuffer $ \emptyBuffer -> generateOutput channel pendingObjects flags name input emptyBuffer assembly
  _ -> runPhase step input flags
  where
    -- The macro is made a part of the preprocessor's command, since GHCi would notice it among the flags.
    flagsWithMacro =
      flags {toolSettings = (toolSettings flags) {toolSettings_pgm_P = (++ [Option "-D__CMMC__"]) <$> pgm_P flags}}
    interceptRawCmm :: Buffer -> DynFlags -> Maybe Module -> Stream IO CmmGroupSRTs a -> IO (Stream IO RawCmmGroup a)
    interceptRawCmm cmm codegenFlags home groups = do
      encoder <- newEncoder codegenFlags cmm
      let encodeGroup group = do
            unless (null group) $ dumpIfSet_dyn codegenFlags Opt_D_dump_cmm_raw "Raw Cmm" FormatCMM (ppr group)
            putGroup encoder group
      raw <- lookupHook (\set -> cmmToRawCmmHook set) (const . cmmToRawCmm) flags codegenFlags home groups
      pure (Stream.liftIO (Stream.consume raw encodeGroup))

-- | An object records the name of its C stub, and GHC numbers its temporary files in order of creation,
-- so the stub is copied to a fixed name.
runStubPhase :: PhasePlus -> FilePath -> DynFlags -> CompPipeline (PhasePlus, FilePath)
runStubPhase step@(RealPhase Cc) input flags
  | "ghc_" `isPrefixOf` takeBaseName input =
    withResource (withTempDirectory (takeDirectory input) "stub") $ \directory -> do
      liftIO (copyFile input (directory </> "stub.c"))
      runPhase step (directory </> "stub.c") flags
runStubPhase step input flags = runPhase step input flags

withResource :: ((resource -> IO (PipeState, a)) -> IO (PipeState, a)) -> (resource -> CompPipeline a) -> CompPipeline a
withResource scope use = P $ \environment state -> scope $ \resource -> unP (use resource) environment state

-- | Submits the Cmm file @source@ to cmmc or, if that is empty, the raw Cmm in the buffer @cmm@.
generateOutput ::
  Channel -> PendingObjects -> DynFlags -> String -> FilePath -> Buffer -> FilePath -> CompPipeline (PhasePlus, FilePath)
generateOutput channel pendingObjects flags name source cmm assembly = do
  PipeEnv {stop_phase = stop, src_filename = pipelineInput} <- getPipeEnv
  stubs <- foreign_os <$> getPipeState
  let assemblyOnly = stop `eqPhase` As False
      isAsynchronous = ghcMode flags == CompManager && null stubs && null source
      awaitIfSynchronous = unless isAsynchronous . requireSuccess
      submit stage input output = withBuffer $ \header -> do
        mapM_ (putPath header) [name, input, output]
        putWord header (fromEnum stage)
        putWord header (optLevel flags)
        putList header (putPath header) $
          [flag | (flag, isOn) <- relevantFlags, isOn flags]
            ++ ["-fproc-alignment=" ++ show bytes | Just bytes <- [cmmProcAlignment flags]]
        submitRequest channel (header : [cmm | stage /= Install])
      compileTo output
        | null stubs = liftIO (submit Object source output >>= awaitIfSynchronous)
        | otherwise = do
          unmerged <- phaseOutputFilename MergeForeign
          liftIO (submit Object source unmerged >>= requireSuccess)
          mergeStubs flags unmerged output
  when (assemblyOnly || gopt Opt_KeepSFiles flags) $ liftIO (submit Assembly source assembly >>= requireSuccess)
  if assemblyOnly
    then pure (RealPhase (As False), assembly)
    else do
      object <- phaseOutputFilename StopLn
      liftIO $ createDirectoryIfMissing True (takeDirectory object) >> when isAsynchronous (createPlaceholder object)
      -- See Note [Two objects for one module].
      if gopt Opt_BuildDynamicToo flags && null source
        then do
          stagedPath <- liftIO (newTempName flags TFL_GhcSession "o")
          compileTo stagedPath
          liftIO $ atomicModifyIORef' pendingObjects $ \paths -> (Map.insert pipelineInput (stagedPath, object) paths, ())
        else do
          compileTo object
          liftIO $ do
            pending <- atomicModifyIORef' pendingObjects $ \paths ->
              (Map.delete pipelineInput paths, Map.lookup pipelineInput paths)
            mapM_ (\(stagedPath, finalPath) -> submit Install stagedPath finalPath >>= awaitIfSynchronous) pending
      pure (RealPhase StopLn, object)

-- | The kinds of request, in the order of ghc/request.ts.
data Stage = Object | Assembly | Install deriving (Enum, Eq)

-- | Runs GHC's phase that merges the C stubs with the object @input@, and creates @output@ atomically.
mergeStubs :: DynFlags -> FilePath -> FilePath -> CompPipeline ()
mergeStubs flags input output = P $ \environment state -> writeAtomically flags output $ \stagedPath -> do
  let merge = setDynFlags flags {outputFile = Just stagedPath} >> runPhase (RealPhase MergeForeign) input flags
  (state, ()) <$ unP merge environment {output_spec = SpecificFile, stop_phase = StopLn} state

-- | The flags that affect cmmc's code generation. A pragma can change them for one module.
relevantFlags :: [(String, DynFlags -> Bool)]
relevantFlags =
  [ ("-fllvm", (== HscLlvm) . hscTarget),
    ("-g", (> 0) . debugLevel),
    ("-fPIC", \flags -> positionIndependent flags || gopt Opt_ExternalDynamicRefs flags),
    ("-split-sections", gopt Opt_SplitSections),
    ("-prof", sccProfilingEnabled),
    ("-dcmm-lint", gopt Opt_DoCmmLinting),
    ("-msse4.2", isSse4_2Enabled),
    ("-mavx", isAvxEnabled),
    ("-mavx2", isAvx2Enabled),
    ("-mavx512f", isAvx512fEnabled),
    ("-mavx512cd", isAvx512cdEnabled),
    ("-mbmi", isBmiEnabled),
    ("-mbmi2", isBmi2Enabled)
  ]

usesVectorPrimOps :: CgStgTopBinding -> Bool
usesVectorPrimOps = \case
  StgTopLifted top -> binding top
  StgTopStringLit {} -> False
  where
    binding (StgNonRec _ rhs) = closure rhs
    binding (StgRec pairs) = any (closure . snd) pairs
    closure (StgRhsClosure _ _ _ _ body) = expr body
    closure StgRhsCon {} = False
    expr = \case
      StgOpApp (StgPrimOp op) _ _ -> op >= VecBroadcastOp IntVec 16 W8 && op < PrefetchByteArrayOp3
      StgCase scrutinee _ _ alternatives -> expr scrutinee || or [expr body | (_, _, body) <- alternatives]
      StgLet _ bound body -> binding bound || expr body
      StgLetNoEscape _ bound body -> binding bound || expr body
      StgTick _ body -> expr body
      _ -> False
