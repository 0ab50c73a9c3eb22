{-# LANGUAGE BangPatterns, GADTs, LambdaCase, MagicHash, RecordWildCards #-}

-- | Serialises raw Cmm without transforming it, for ghc/decode.ts to read. docs/ghc.md describes the format.
module Encode (Encoder, newEncoder, putGroup) where

import Buffer
import Control.Monad (forM_)
import Data.Array.Base (unsafeRead, unsafeWrite)
import Data.Array.IO (IOArray, newArray)
import Data.Bits (shiftL, (.|.))
import Data.ByteString (ByteString)
import qualified Data.ByteString.Char8 as Bytes
import Data.IORef
import qualified Data.Map.Strict as Map
import Data.Maybe (isJust)
import GHC.Cmm
import GHC.Cmm.BlockId (infoTblLbl)
import GHC.Cmm.CLabel
import GHC.Cmm.Dataflow.Block (blockSplit, foldBlockNodesB)
import GHC.Cmm.Dataflow.Collections (mapFindWithDefault, mapFromList, mapLookup)
import GHC.Cmm.Dataflow.Graph (entryLabel)
import GHC.Cmm.Dataflow.Label (LabelMap)
import GHC.Cmm.Switch (switchTargetsToTable)
import GHC.Cmm.Utils (revPostorder)
import GHC.Core (Tickish (SourceNote))
import GHC.Data.FastString (bytesFS, fastZStringToByteString, uniqueOfFS, zEncodeFS)
import GHC.Driver.Session (DynFlags, initSDocContext)
import GHC.Exts (Int (I#), dataToTag#)
import GHC.Float (castDoubleToWord64, castFloatToWord32)
import GHC.Types.Name (getOccFS, isExternalName, nameModule_maybe)
import GHC.Types.SrcLoc (srcSpanFile, srcSpanStartCol, srcSpanStartLine)
import GHC.Types.Unique (Uniquable, getKey, getUnique)
import GHC.Unit.Types (moduleName, moduleUnit)
import GHC.Utils.Outputable (CodeStyle (AsmStyle), Outputable, SDocContext, mkCodeStyle, ppr, showSDocOneLine)
import Numbering

-- | The kinds of record, in the order of `Tag` in ghc/decode.ts.
data Tag
  = TextTag | NameLabel | AnonymousLabel | FormattedLabel
  | Number | Vector | Address | Local | Global | Load | Operation | Offset
  | DataTag | Procedure | Entry | Item | Difference | Zeros | StringTag
  | Assign | Store | Primitive | CCall | Line | Unwind
  | Goto | Branch | Switch | Jump
  deriving (Enum)

-- | For an enumeration with parameters: by constructor, the values seen and the numbers of their texts.
type ConstructorTable a = IOArray Int [(a, Int)]

data Encoder = Encoder
  { buffer :: !Buffer,
    style :: SDocContext,
    texts, labels, exprs :: !Numbering,
    -- | The labels that have no unique to use as a key.
    otherLabels :: !(IORef (Map.Map CLabel Int)),
    registers :: !(ConstructorTable GlobalReg),
    operations :: !(ConstructorTable MachOp),
    primitives :: !(ConstructorTable CallishMachOp),
    -- | Counts the procedures. GHC uses the same local in several, but cmmc's locals belong to one procedure.
    procedures :: !(IORef Int)
  }

newEncoder :: DynFlags -> Buffer -> IO Encoder
newEncoder flags buffer = do
  [texts, labels, exprs] <- sequence [newNumbering, newNumbering, newNumbering]
  otherLabels <- newIORef Map.empty
  registers <- newArray (0, 127) []
  operations <- newArray (0, 127) []
  primitives <- newArray (0, 127) []
  procedures <- newIORef 0
  let style = initSDocContext flags (mkCodeStyle AsmStyle)
  pure Encoder {..}

putRecord :: Encoder -> Tag -> [Int] -> IO ()
putRecord encoder tag fields = putWord (buffer encoder) (fromEnum tag) >> mapM_ (putWord (buffer encoder)) fields
{-# INLINE putRecord #-}

putNumbers :: Encoder -> [Int] -> IO ()
putNumbers Encoder {..} = putList buffer (putWord buffer)

getUniqueKey :: Uniquable a => a -> Int
getUniqueKey = getKey . getUnique

putText :: Encoder -> ByteString -> IO ()
putText encoder bytes = putRecord encoder TextTag [] >> putBytes (buffer encoder) bytes

formatName :: Outputable a => Encoder -> a -> ByteString
formatName encoder = Bytes.pack . showSDocOneLine (style encoder) . ppr

-- | A constructor is serialised with 'show', so the format does not depend on the order of GHC's constructors.
internConstructor :: (Eq a, Show a) => Encoder -> ConstructorTable a -> a -> IO Int
internConstructor encoder table !value = do
  let constructor = I# (dataToTag# value)
  seen <- unsafeRead table constructor
  case lookup value seen of
    Just number -> pure number
    Nothing -> do
      putText encoder (Bytes.pack (show value))
      number <- allocateNumber (texts encoder)
      number <$ unsafeWrite table constructor ((value, number) : seen)
{-# INLINE internConstructor #-}

-- | The suffix of a Haskell name's label, for those common enough to be formatted without GHC's slow printer.
getSuffixCode :: CLabel -> Maybe Int
getSuffixCode name
  | isStaticClosureLabel name = Just 0
  | isConInfoTableLabel name = Just 2
  | isInfoTableLabel name = Just 1
  | isBytesLabel name = Just 3
  | otherwise = Nothing

internLabel :: Encoder -> CLabel -> IO Int
internLabel encoder@Encoder {..} clabel = case hasHaskellName clabel of
  Just name | Just suffix <- getSuffixCode clabel -> internKey labels suffix (getUniqueKey name) $ do
    let occName = getOccFS name
        internModule home =
          internKey texts (getUniqueKey (moduleUnit home)) (getUniqueKey (moduleName home)) $
            putText encoder (formatName encoder home)
    nameIndex <- internKey texts 0 (uniqueOfFS occName) (putText encoder (fastZStringToByteString (zEncodeFS occName)))
    moduleIndex <- maybe (pure (-1)) internModule (nameModule_maybe name)
    putRecord encoder NameLabel [suffix, nameIndex, moduleIndex]
  name -> readIORef otherLabels >>= maybe defineLabel pure . Map.lookup clabel
    where
      defineLabel = do
        if isJust name || externallyVisibleCLabel clabel
          then do
            putRecord encoder FormattedLabel $
              map fromEnum [maybe True isExternalName name, isCFunctionLabel clabel, isForeignLabel clabel]
            putBytes buffer (formatName encoder clabel)
          else putRecord encoder AnonymousLabel []
        number <- allocateNumber labels
        number <$ modifyIORef' otherLabels (Map.insert clabel number)

encodeType :: CmmType -> Int
encodeType ty
  | isVecType ty = encodeLanes (vecLength ty) (vecElemType ty)
  | otherwise = encodeLanes 1 ty
  where
    encodeLanes lanes lane =
      512 * lanes + 4 * widthInBytes (typeWidth lane) + 2 * fromEnum (isFloatType lane) + fromEnum (isGcPtrType lane)

-- | Interns an expression whose record consists of a 32-bit and a 64-bit field.
internPair :: Encoder -> Tag -> Int -> Int -> IO Int
internPair encoder tag !small !large =
  internKey (exprs encoder) (makeKey tag small) large (putRecord encoder tag [small] >> putLong (buffer encoder) large)

makeKey :: Tag -> Int -> Int
makeKey tag field = field * 32 + fromEnum tag

internLiteral :: Encoder -> CmmLit -> IO Int
internLiteral encoder = \case
  CmmInt value width -> number (cmmBits width) (fromInteger value)
  CmmFloat value W32 -> number f32 (fromIntegral (castFloatToWord32 (fromRational value)))
  CmmFloat value _ -> number f64 (fromIntegral (castDoubleToWord64 (fromRational value)))
  CmmVec lanes -> do
    numbers <- mapM (internLiteral encoder) lanes
    putRecord encoder Vector [] >> putNumbers encoder numbers >> allocateNumber (exprs encoder)
  CmmLabel name -> address name 0
  CmmLabelOff name offset -> address name offset
  CmmBlock block -> address (infoTblLbl block) 0
  _ -> throwUnexpected "literal"
  where
    number = internPair encoder Number . encodeType
    address name offset = internLabel encoder name >>= \index -> internPair encoder Address index offset

throwUnexpected :: String -> IO a
throwUnexpected what = fail ("cmmc-ghc: unexpected " ++ what ++ " in raw Cmm")

internVariable :: Encoder -> CmmReg -> IO Int
internVariable encoder@Encoder {..} = \case
  CmmLocal (LocalReg unique ty) -> do
    procedure <- readIORef procedures
    internKey exprs (makeKey Local procedure) (getKey unique) (putRecord encoder Local [encodeType ty])
  CmmGlobal register -> do
    name <- internConstructor encoder registers register
    internKey exprs (makeKey Global name) 0 (putRecord encoder Global [name])

internExpr :: Encoder -> CmmExpr -> IO Int
internExpr encoder@Encoder {..} = \case
  CmmLit value -> internLiteral encoder value
  CmmReg register -> internVariable encoder register
  CmmRegOff register offset -> internVariable encoder register >>= \base -> internPair encoder Offset base offset
  CmmLoad address ty -> do
    from <- internExpr encoder address
    let !code = encodeType ty
    internKey exprs (makeKey Load code) from (putRecord encoder Load [code, from])
  CmmMachOp op operands -> do
    name <- internConstructor encoder operations op
    numbers <- mapM (internExpr encoder) operands
    let writeDefinition = putRecord encoder Operation [name] >> putNumbers encoder numbers
    case numbers of
      [only] -> internKey exprs (makeKey Operation name) only writeDefinition
      [left, right] -> internKey exprs (makeKey Operation name) (left `shiftL` 32 .|. right) writeDefinition
      _ -> writeDefinition >> allocateNumber exprs
  CmmStackSlot _ _ -> throwUnexpected "stack slot"

putNode :: Encoder -> LabelMap Int -> CmmNode e x -> IO ()
putNode encoder@Encoder {..} blocks = \case
  CmmAssign target value -> pair Assign (internVariable encoder target) (internExpr encoder value)
  CmmStore address value -> pair Store (internExpr encoder address) (internExpr encoder value)
  CmmUnsafeForeignCall (PrimTarget op) results operands ->
    call Primitive (internConstructor encoder primitives op) results operands
  CmmUnsafeForeignCall (ForeignTarget target (ForeignConvention _ hints _ returns)) results operands -> do
    call CCall (internExpr encoder target) results operands
    putList buffer (putFlag buffer . (== SignedHint)) hints
    putFlag buffer (returns == CmmMayReturn)
  CmmTick (SourceNote sourceSpan _) -> do
    file <- internKey texts 1 (uniqueOfFS (srcSpanFile sourceSpan)) (putText encoder (bytesFS (srcSpanFile sourceSpan)))
    putRecord encoder Line [file, srcSpanStartLine sourceSpan, srcSpanStartCol sourceSpan]
  CmmUnwind rules -> forM_ rules $ \(register, value) ->
    pair Unwind (global register) (maybe (pure (-1)) (internExpr encoder) value)
  CmmBranch to -> putRecord encoder Goto [block to]
  CmmCondBranch condition true false likely -> do
    test <- internExpr encoder condition
    putRecord encoder Branch [test, block true, block false, maybe (-1) fromEnum likely]
  CmmSwitch value targets -> do
    let (offset, table) = switchTargetsToTable targets
    scrutinee <- internExpr encoder value
    putRecord encoder Switch [scrutinee] >> putLong buffer (negate offset)
    putNumbers encoder (map (maybe (-1) block) table)
  CmmCall {..} -> do
    target <- internExpr encoder cml_target
    live <- mapM global cml_args_regs
    putRecord encoder Jump [target, maybe (-1) block cml_cont] >> putNumbers encoder live
  CmmForeignCall {} -> throwUnexpected "safe foreign call"
  CmmEntry {} -> pure ()
  CmmComment _ -> pure ()
  CmmTick _ -> pure ()
  where
    block to = mapFindWithDefault (-1) to blocks
    global = internVariable encoder . CmmGlobal
    pair tag first second = first >>= \a -> second >>= \b -> putRecord encoder tag [a, b]
    {-# INLINE pair #-}
    call tag callee results operands = do
      target <- callee
      lists <- sequence [mapM (internVariable encoder . CmmLocal) results, mapM (internExpr encoder) operands]
      putRecord encoder tag [target] >> mapM_ (putNumbers encoder) lists

putStatics :: Encoder -> Tag -> [Int] -> RawCmmStatics -> IO ()
putStatics encoder@Encoder {..} tag fields (CmmStaticsRaw name items) = do
  defined <- internLabel encoder name
  putRecord encoder tag (defined : fromEnum (externallyVisibleCLabel name) : fields)
  forM_ items $ \case
    CmmStaticLit (CmmLabelDiffOff to from offset width) -> do
      target <- internLabel encoder to
      base <- internLabel encoder from
      putRecord encoder Difference [target, offset, base, widthInBytes width]
    CmmStaticLit value -> internLiteral encoder value >>= \item -> putRecord encoder Item [item]
    CmmUninitialised size -> putRecord encoder Zeros [size]
    CmmString text -> putRecord encoder StringTag [] >> putBytes buffer text
    CmmFileEmbed _ -> throwUnexpected "embedded file"

encodeSection :: SectionType -> Int
encodeSection = \case
  ReadOnlyData -> 1
  RelocatableReadOnlyData -> 2
  UninitialisedData -> 3
  CString -> 4
  ReadOnlyData16 -> 5
  _ -> 0

putDeclaration :: Encoder -> RawCmmDecl -> IO ()
putDeclaration encoder = \case
  CmmData (Section section _) statics -> putStatics encoder DataTag [encodeSection section] statics
  CmmProc tables name _ graph -> do
    let blocks = revPostorder graph
        numbers = mapFromList (zip (map entryLabel blocks) [0 ..])
        findEntry start = case mapLookup start tables of
          Nothing | start == g_entry graph -> Just (CmmStaticsRaw name [])
          table -> table
    modifyIORef' (procedures encoder) (+ 1)
    putRecord encoder Procedure [length blocks]
    forM_ blocks $ \block -> do
      let (_, body, exit) = blockSplit block
      mapM_ (putStatics encoder Entry []) (findEntry (entryLabel block))
      foldBlockNodesB ((>>) . putNode encoder numbers) body (putNode encoder numbers exit)

putGroup :: Encoder -> RawCmmGroup -> IO ()
putGroup = mapM_ . putDeclaration
